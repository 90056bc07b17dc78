// Package config reads the bridge's settings from files, variables and flags.
//
// The tags on its types are the one list of keys. The file reader, the flags,
// the BRIDGE_ variables and the JSON Schema all derive from them:
//
//	key      the name in a file
//	help     what it means
//	default  its value when nothing sets it
//	enum     the words that it may be
//	is       path (relative to the file), secret, glob, or optional (may be zero)
//	for      the upstreams that it fits: agent, server, stdio or remote
package config

import (
	"time"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A Config is everything that the operator chose, checked and with defaults
// filled in. It does not change once loaded.
type Config struct {
	Settings

	AllowedHosts    []string `key:"allowedHosts" help:"Host headers to accept besides the bridge's own."`
	AllowedOrigins  []string `key:"allowedOrigins" help:"Browser origins to accept besides the bridge's own."`
	AllowedNetworks []string `key:"allowedNetworks" help:"Private CIDR ranges or hosts that webhooks and addresses chosen by peers may reach."`

	Limits  Limits            `key:"limits" help:"How much callers and upstreams may send."`
	Callers map[string]Caller `key:"callers" help:"Who may call, by name."`
	OAuth   *OAuth            `key:"oauth" help:"Accept access tokens from an OAuth issuer."`

	// Upstreams are the agents and servers that are switched on, by name.
	Upstreams []*Upstream
	// Warnings say what was skipped, renamed or guessed.
	Warnings []string

	// Store has those of the store's settings that were given, and zero for the
	// rest. A bridge leaves those as the cluster that it joins has them.
	Store Store

	secrets []string
	files   snapshot
}

// Store is what all the bridges of a cluster share.
type Store struct {
	Replicas  int
	Retention time.Duration
	Size      Size
}

// Settings can each be given as a flag, a variable or a key: publicUrl is also
// --public-url and BRIDGE_PUBLIC_URL.
type Settings struct {
	Listen    string `key:"listen" default:"127.0.0.1:8700" help:"The address to serve on."`
	PublicURL string `key:"publicUrl" help:"The URL at which clients reach the bridge, for its cards."`
	// DataDir is empty by default: see [Config.DataDirectory].
	DataDir string `key:"dataDir" is:"path" help:"Where tasks are kept. By default, a directory of the user's own for this set of upstreams."`

	NATS            string `key:"nats" help:"The URL of a NATS server, or several with commas. By default, one is embedded."`
	NATSCredentials string `key:"natsCredentials" is:"path" help:"A NATS credentials file."`
	NATSCA          string `key:"natsCa" is:"path" help:"A PEM file of authorities to trust for NATS."`
	NATSCert        string `key:"natsCert" is:"path" help:"A PEM client certificate for NATS."`
	NATSKey         string `key:"natsKey" is:"path" help:"The PEM key of the NATS client certificate."`
	NATSReplicas    int    `key:"natsReplicas" default:"1" help:"How many NATS servers keep each task, 1 to 5."`
	NATSPrefix      string `key:"natsPrefix" default:"bridge" help:"The prefix of subjects and streams. Bridges that share it form one."`

	Wait        time.Duration `key:"wait" default:"50s" help:"How long a host waits for a result before it gets a task id."`
	InlineLimit Size          `key:"inlineLimit" default:"64KiB" is:"optional" help:"The longest result that a host gets in one piece; 0 for no limit."`

	NoAuth        bool   `key:"noAuth" help:"Serve beyond loopback with no authentication."`
	LogFormat     string `key:"logFormat" default:"text" enum:"text json" help:"The form of log lines."`
	LogLevel      string `key:"logLevel" default:"info" enum:"debug info warn error" help:"The least that is logged."`
	AuditPayloads bool   `key:"auditPayloads" help:"Put each call's arguments in its audit line."`

	TLSCert     string `key:"tlsCert" is:"path" help:"A PEM certificate to serve HTTPS with."`
	TLSKey      string `key:"tlsKey" is:"path" help:"The PEM key of the HTTPS certificate."`
	TLSClientCA string `key:"tlsClientCa" is:"path" help:"A PEM file of the authorities that sign callers' certificates."`

	Retention      time.Duration `key:"retention" default:"24h" help:"How long a finished task is kept."`
	StoreSize      Size          `key:"storeSize" default:"1GiB" help:"The most that stored tasks may take."`
	WorkDeadline   time.Duration `key:"workDeadline" default:"1h" help:"How long a task may work."`
	AnswerDeadline time.Duration `key:"answerDeadline" default:"24h" help:"How long a question may wait for its answer."`
	DrainTimeout   time.Duration `key:"drainTimeout" default:"25s" is:"optional" help:"How long calls in flight get to finish at shutdown."`
}

// A Size is a number of bytes, written as 4096, 64KiB or 1.5GB.
type Size int64

// Limits bound what callers and upstreams may ask of the bridge. Each is above zero.
type Limits struct {
	RequestSize         Size          `key:"requestSize" default:"16MiB" help:"The largest request."`
	ReplySize           Size          `key:"replySize" default:"64MiB" help:"The largest reply from an upstream."`
	Depth               int           `key:"depth" default:"256" help:"The deepest nesting of JSON."`
	SchemaSize          Size          `key:"schemaSize" default:"1MiB" help:"The largest schema that arguments are checked against."`
	ValidationTime      time.Duration `key:"validationTime" default:"1s" help:"The longest that checking one call's arguments may take."`
	CallsPerCaller      int           `key:"callsPerCaller" default:"1024" help:"Calls in flight for one caller."`
	CallsPerUpstream    int           `key:"callsPerUpstream" default:"2048" help:"Calls in flight to one upstream."`
	WaitingPerCaller    int           `key:"waitingPerCaller" default:"20000" help:"Unfinished tasks of one caller."`
	WaitingPerUpstream  int           `key:"waitingPerUpstream" default:"50000" help:"Unfinished tasks of one upstream."`
	SessionsPerCaller   int           `key:"sessionsPerCaller" default:"4096" help:"MCP sessions of one caller. One more ends the one that has been idle longest."`
	SessionsPerUpstream int           `key:"sessionsPerUpstream" default:"32" help:"Processes or sessions of one server that belong to single callers."`
	Rate                float64       `key:"rate" default:"50000" help:"Calls a second for one caller."`
	Burst               int           `key:"burst" help:"Calls that one caller may make at once above its rate. By default, a second's worth."`
	BufferedBytes       Size          `key:"bufferedBytes" default:"128MiB" help:"The large requests and replies held in memory at once."`
	Connections         int           `key:"connections" default:"16384" help:"Open connections from clients."`
	SlowClient          time.Duration `key:"slowClient" default:"30s" help:"How long a client may stall while sending or reading."`
}

// A Caller is a client that may use the bridge, known by a token, a
// certificate or an OAuth subject. Its limits are the general ones unless it has its own.
type Caller struct {
	Token       string `key:"token" is:"secret" help:"Its bearer token."`
	Certificate string `key:"certificate" help:"The subject, or a subject alternative name, of its client certificate."`
	Subject     string `key:"subject" help:"The subject of its OAuth access tokens."`
	Rules
	Operator bool    `key:"operator" help:"May see every task, approve calls and open the dashboard."`
	Calls    int     `key:"calls" help:"Its own limit on calls in flight."`
	Waiting  int     `key:"waiting" help:"Its own limit on unfinished tasks."`
	Rate     float64 `key:"rate" help:"Its own limit on calls a second."`
	Burst    int     `key:"burst" help:"Its own burst."`
}

// Rules pick tools and skills by glob: UPSTREAM/NAME for a caller, NAME for an upstream.
type Rules struct {
	// Allow is nil to allow everything. An empty list allows nothing.
	Allow []string `key:"allow" is:"glob" help:"The only tools and skills that may be used."`
	Deny  []string `key:"deny" is:"glob" help:"Tools and skills that may not be used, even if allowed."`
}

// OAuth makes the bridge a resource server. Its Rules hold for subjects that no [Caller] names.
type OAuth struct {
	Issuer        string   `key:"issuer" help:"The URL of the issuer."`
	Audience      string   `key:"audience" help:"The audience that tokens must name. By default, publicUrl."`
	JWKSURL       string   `key:"jwksUrl" help:"Where the issuer's keys are, if it has no discovery document."`
	Scopes        []string `key:"scopes" help:"Scopes that every token needs."`
	OperatorScope string   `key:"operatorScope" help:"The scope that makes a caller an operator."`
	Rules
}

// An Upstream is an agent or an MCP server. It has either a URL or a Command.
type Upstream struct {
	// Name is made of A-Z, a-z, 0-9, - and _, and has no __.
	Name string
	Kind task.Kind

	// URL is http or https, or else the absolute path of an agent's card file.
	URL     string            `key:"url" help:"A server's URL; or an agent's base URL, card URL or card file."`
	Headers map[string]string `key:"headers" for:"remote" help:"Headers to send, only ever to the origin named here."`
	TLS     TLS               `key:"tls" for:"remote" help:"Own authorities and a client certificate."`
	OAuth   *OAuthClient      `key:"oauth" for:"remote" help:"How the bridge gets access tokens."`

	Command string   `key:"command" for:"server stdio" help:"The program to start."`
	Args    []string `key:"args" for:"server stdio" help:"Its arguments."`
	// Env includes what EnvFile holds.
	Env     map[string]string `key:"env" for:"server stdio" help:"Its variables, besides a minimal environment."`
	EnvFile string            `key:"envFile" for:"server stdio" is:"path" help:"A .env file with more variables."`
	Cwd     string            `key:"cwd" for:"server stdio" is:"path" help:"Its working directory. By default, the config file's."`
	// Type is stdio for a Command. For a URL, empty means to try http and then sse.
	Type    string `key:"type" for:"server" enum:"stdio http sse" help:"The transport. By default, a URL is tried as Streamable HTTP and then as SSE."`
	Isolate string `key:"isolate" for:"server" default:"none" enum:"none caller" help:"With caller, each caller gets a process or session of its own."`

	Tools    string `key:"tools" for:"agent" default:"skills" enum:"skills agent" help:"One tool for each skill, or one for the whole agent."`
	Endpoint string `key:"endpoint" for:"agent" help:"The address to call, in place of the card's."`
	// Binding is empty, or one of agentcard's constants.
	Binding string         `key:"binding" for:"agent" help:"The only binding to use: jsonrpc, rest, grpc or websocket."`
	Follow  string         `key:"follow" for:"agent" enum:"stream poll block" help:"How to wait for a task. By default, stream if the card allows it and else poll."`
	Trusted bool           `key:"trusted" for:"agent" help:"Take the agent's word on which skills are read-only."`
	Keys    agentcard.Keys `key:"keys" for:"agent" help:"Public keys that must have signed the card: JWK, JWKS or PEM, as files or as text."`

	Rules
	Rename   map[string]string `key:"rename" help:"New names for tools or skills, by their own."`
	Describe map[string]string `key:"describe" help:"New descriptions for tools or skills, by their own names."`
	// Timeout is zero for none.
	Timeout  time.Duration `key:"timeout" is:"optional" help:"How long one call may work."`
	Confirm  Confirm       `key:"confirm" default:"destructive" help:"Which calls wait for approval: none, destructive, writes, all, or a list of globs."`
	Approver string        `key:"approver" default:"caller" enum:"caller operator" help:"Who may approve a call."`
	Disabled bool          `key:"disabled" help:"Leave this upstream out."`

	fingerprint string
}

// Confirm says which calls wait for approval.
type Confirm struct {
	// Mode is none, destructive, writes or all; or empty, and then Globs count.
	Mode  string
	Globs []string
}

// TLS names PEM files.
type TLS struct {
	CA   string `key:"ca" is:"path" help:"Authorities to trust besides the system's."`
	Cert string `key:"cert" is:"path" help:"A client certificate."`
	Key  string `key:"key" is:"path" help:"Its key, unless the same file holds it."`
}

// An OAuthClient uses client credentials if it has a TokenURL, and otherwise
// the sign-in that "bridge login" stored.
type OAuthClient struct {
	TokenURL     string   `key:"tokenUrl" help:"The token endpoint, for client credentials. Without it, run bridge login."`
	ClientID     string   `key:"clientId" help:"The client's id."`
	ClientSecret string   `key:"clientSecret" is:"secret" help:"The client's secret."`
	Scopes       []string `key:"scopes" help:"The scopes to ask for."`
	Resource     string   `key:"resource" help:"The resource to ask a token for."`
	Audience     string   `key:"audience" help:"The audience to ask a token for, where the issuer wants one."`
	Issuer       string   `key:"issuer" help:"For bridge login: the only issuer that clientId is shown to."`
	CallbackPort int      `key:"callbackPort" help:"For bridge login: the loopback port that clientId is registered with."`
}

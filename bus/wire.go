package bus

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

type operation string

const (
	opSend   operation = "send"
	opCancel operation = "cancel"
	opQuery  operation = "query"
	opWatch  operation = "watch"
	opCard   operation = "card"
	opFlush  operation = "flush" // write now what is being written behind
)

// A request is any call as it crosses. Each operation uses a few of the fields.
type request struct {
	op operation
	task.Request
	taskID    string         // of a cancel
	method    string         // of a query
	params    jsontext.Value // of a query
	resources []string       // of a watch
}

func (q *request) write(w *rawjson.Writer) {
	w.Bytes = append(w.Bytes, '{')
	w.Key("op").Str(string(q.op))
	writeCall(w, &q.Call)
	w.OptBool("stream", q.Stream)
	w.OptBool("progress", q.Progress)
	w.OptBool("keepNow", q.KeepNow)
	w.OptInt("keepAfter", int64(q.KeepAfter))
	w.OptInt("keepOver", int64(q.KeepOver))
	w.OptBool("keepFinished", q.KeepFinished)
	w.OptBool("hangUpCancels", q.HangUpCancels)
	if q.Message != nil {
		q.Message.Write(w.Key("message"))
		q.writeArguments(w)
	}
	w.Member("metadata", q.Metadata)
	w.OptStrings("outputModes", q.AcceptedOutputModes)
	if q.Push != nil {
		w.Key("push").Raw(marshal(q.Push))
	}
	w.OptStr("answers", q.Answers)
	w.OptStr("task", q.taskID)
	w.OptStr("method", q.method)
	w.Member("params", q.params)
	w.OptStrings("resources", q.resources)
	w.EndObject()
}

// writeArguments gives their place in the message, if they have one.
func (q *request) writeArguments(w *rawjson.Writer) {
	arguments := bytes.TrimSpace(q.Arguments)
	if len(arguments) == 0 {
		return
	}
	for i := range q.Message.Parts {
		if at := bytes.Index(bytes.TrimSpace(q.Message.Parts[i].Data), arguments); at >= 0 {
			w.Key("argumentsAt").BeginArray()
			w.Int(int64(i))
			w.Int(int64(at))
			w.Int(int64(at + len(arguments)))
			w.EndArray()
			return
		}
	}
	w.Member("arguments", arguments)
}

func readRequest(body []byte) (*request, error) {
	q, r := new(request), rawjson.NewReader(body)
	for name := range r.Object() {
		switch name {
		case "op":
			q.op = operation(r.Str())
		case "stream":
			q.Stream = r.Bool()
		case "progress":
			q.Progress = r.Bool()
		case "keepNow":
			q.KeepNow = r.Bool()
		case "keepAfter":
			q.KeepAfter = time.Duration(r.Int())
		case "keepOver":
			q.KeepOver = int(r.Int())
		case "keepFinished":
			q.KeepFinished = r.Bool()
		case "hangUpCancels":
			q.HangUpCancels = r.Bool()
		case "message":
			q.Message = task.ReadMessage(r)
		case "arguments":
			q.Arguments = r.Raw()
		case "argumentsAt":
			var at [3]int64
			for i := range r.Array() {
				at[i] = r.Int()
			}
			q.Arguments = q.Message.Parts[at[0]].Data[at[1]:at[2]:at[2]]
		case "metadata":
			q.Metadata = r.Raw()
		case "outputModes":
			q.AcceptedOutputModes = r.Strings()
		case "push":
			q.Push = new(task.PushConfig)
			if err := unmarshal(r.Raw(), q.Push); err != nil {
				return nil, err
			}
		case "answers":
			q.Answers = r.Str()
		case "task":
			q.taskID = r.Str()
		case "method":
			q.method = r.Str()
		case "params":
			q.params = r.Raw()
		case "resources":
			q.resources = r.Strings()
		default:
			readCallMember(&q.Call, name, r)
		}
	}
	return q, r.Err()
}

// writeCall writes into an open object.
func writeCall(w *rawjson.Writer, c *task.Call) {
	w.OptStr("upstream", c.Upstream)
	w.OptStr("skill", c.Skill)
	w.OptStr("caller", c.Caller.Name)
	w.OptBool("operator", c.Caller.Operator)
	if c.Host != nil {
		c.Host.Write(w.Key("host"))
	}
	w.OptStrings("extensions", c.Extensions)
	c.Trace.WriteMembers(w)
}

func readCallMember(c *task.Call, name string, r *rawjson.Reader) {
	switch name {
	case "upstream":
		c.Upstream = r.Str()
	case "skill":
		c.Skill = r.Str()
	case "caller":
		c.Caller.Name = r.Str()
	case "operator":
		c.Caller.Operator = r.Bool()
	case "host":
		c.Host = task.ReadHost(r)
	case "extensions":
		c.Extensions = r.Strings()
	default:
		c.Trace.ReadMember(name, r)
	}
}

// writeEvent writes an event for a front. A whole task leaves out sent, the
// message of its history that the front already has.
func writeEvent(w *rawjson.Writer, e task.Event, sent *task.Message) {
	w.BeginObject()
	w.OptBool("kept", e.Kept)
	w.OptBool("madeTask", e.MadeTask)
	if e.Task == nil {
		e.Write(w.Key("event"))
		w.EndObject()
		return
	}
	whole := *e.Task
	at := slices.Index(whole.History, sent)
	if at >= 0 {
		whole.History = slices.Concat(whole.History[:at], whole.History[at+1:])
	}
	whole.Write(w.Key("task"))
	w.OptInt("sentAt", int64(at+1))
	writeRecord(w, &whole.Record)
	w.EndObject()
}

func readEvent(value []byte, sent *task.Message) task.Event {
	var e task.Event
	var kept, madeTask bool
	r := rawjson.NewReader(value)
	for name := range r.Object() {
		switch name {
		case "kept":
			kept = r.Bool()
		case "madeTask":
			madeTask = r.Bool()
		case "event":
			e = task.ReadEvent(r)
		case "task":
			e.Task = task.ReadTask(r)
		case "sentAt":
			e.Task.History = slices.Insert(e.Task.History, int(r.Int())-1, inTask(sent, e.Task))
		default:
			readRecordMember(&e.Task.Record, name, r)
		}
	}
	e.Kept, e.MadeTask = kept, madeTask
	return e
}

// writeRecord writes into an open object.
func writeRecord(w *rawjson.Writer, record *task.Record) {
	w.OptStr("upstream", record.Upstream)
	w.OptStr("skill", record.Skill)
	w.OptStr("caller", record.Caller)
	w.Key("created").Int(record.Created.UnixMilli())
}

func readRecordMember(record *task.Record, name string, r *rawjson.Reader) {
	switch name {
	case "upstream":
		record.Upstream = r.Str()
	case "skill":
		record.Skill = r.Str()
	case "caller":
		record.Caller = r.Str()
	case "created":
		record.Created = time.UnixMilli(r.Int())
	}
}

// inTask returns a copy of m that bears t's ids.
func inTask(m *task.Message, t *task.Task) *task.Message {
	if m == nil {
		return nil
	}
	own := *m
	own.TaskID, own.ContextID = t.ID, t.ContextID
	return &own
}

// lenient lets through whatever a peer's JSON was allowed to hold on its way in.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// marshal is for the bus's own structs, which hold nothing that JSON cannot.
func marshal[T any](value T) []byte {
	encoded, err := json.Marshal(value, lenient())
	if err != nil {
		panic(err)
	}
	return encoded
}

func unmarshal[T any](encoded []byte, into *T) error { return json.Unmarshal(encoded, into, lenient()) }

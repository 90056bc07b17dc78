// Package schema checks raw JSON against JSON Schemas that peers wrote, and
// makes examples from them. It never loads a schema from a file or a URL.
//
// The jsonschema library compiles each schema and judges every value that is
// in doubt. In front of it, a scan of the raw bytes passes what plainly fits,
// so that a large valid value is never decoded.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"mcp-a2a-bridge/internal/rawjson"
)

// The default limits.
const (
	DefaultMaxBytes = 1 << 20
	DefaultMaxTime  = time.Second
)

// bytesPerSubschema turns the limit on size into one on subschemas.
const bytesPerSubschema = 128

// Limits bound the work that a schema can cause. Zero fields mean the defaults.
type Limits struct {
	MaxBytes int           // of one schema, which may have a subschema for each 128 of them
	MaxTime  time.Duration // to check one value
}

// ErrLimit marks a schema or a check that is past its [Limits].
var ErrLimit = errors.New("past the limit")

// A Problem is one way in which a value does not fit.
type Problem struct {
	Pointer string // where in the value, as a JSON Pointer
	Keyword string // where in the schema, likewise
	Message string
}

func (p Problem) String() string {
	if p.Pointer == "" {
		return p.Message
	}
	return p.Pointer + ": " + p.Message
}

// A Schema is compiled when it is first used. It is safe for concurrent use.
type Schema struct {
	raw    jsontext.Value
	limits Limits

	// A checker has a meter built in, so it serves one check at a time.
	mu     sync.Mutex
	idle   []*checker
	broken error
}

// New returns a Schema for raw, which must have passed [rawjson.Check].
func New(raw jsontext.Value, limits Limits) *Schema {
	return &Schema{raw: raw, limits: Limits{
		MaxBytes: cmp.Or(limits.MaxBytes, DefaultMaxBytes),
		MaxTime:  cmp.Or(limits.MaxTime, DefaultMaxTime),
	}}
}

// Err says why the schema cannot be compiled, or returns nil.
func (s *Schema) Err() error { return s.use(func(*checker) {}) }

// Check returns the first problems found in value; none if it fits. An error
// means that there is no verdict: the schema is unusable, or see [ErrLimit].
func (s *Schema) Check(value jsontext.Value) (problems []Problem, err error) {
	err = s.use(func(c *checker) { problems = c.scan(c.root, rawjson.NewReader(value), false) })
	return problems, err
}

func (s *Schema) use(work func(*checker)) (err error) {
	c, err := s.borrow()
	if err != nil {
		return err
	}
	defer func() {
		switch cause := recover(); cause {
		case nil:
			s.giveBack(c)
		case outOfTime{}:
			s.giveBack(c)
			err = fmt.Errorf("checking against the schema is %w of %s", ErrLimit, s.limits.MaxTime)
		default: // The library does not expect all that a peer can write.
			err = fmt.Errorf("the schema cannot be applied: %v", cause)
		}
	}()
	c.meter, c.depth = meter{allowed: s.limits.MaxTime}, 0
	work(c)
	return nil
}

func (s *Schema) borrow() (*checker, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		c := s.idle[last]
		s.idle = s.idle[:last]
		return c, nil
	}
	if s.broken != nil {
		return nil, s.broken
	}
	var c *checker
	c, s.broken = compile(s.raw, s.limits)
	return c, s.broken
}

func (s *Schema) giveBack(c *checker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) < 8 || len(s.idle) < 2*runtime.GOMAXPROCS(0) {
		s.idle = append(s.idle, c)
	}
}

// A checker is a compiled schema and the state of one check.
type checker struct {
	root  *node
	meter meter
	depth int
}

func compile(raw jsontext.Value, limits Limits) (c *checker, err error) {
	if len(raw) > limits.MaxBytes {
		return nil, fmt.Errorf("the schema, of %d bytes, is %w of %d", len(raw), ErrLimit, limits.MaxBytes)
	}
	// The library's time to compile grows with the square of this count.
	if count, most := len(slices.Collect(All(raw))), limits.MaxBytes/bytesPerSubschema; count > most {
		return nil, fmt.Errorf("the schema, of %d subschemas, is %w of %d; a higher limit on its size allows more", count, ErrLimit, most)
	}
	defer func() {
		if cause := recover(); cause != nil { // As in use.
			c, err = nil, fmt.Errorf("the schema cannot be compiled: %v", cause)
		}
	}()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	c = &checker{meter: meter{allowed: limits.MaxTime}}
	const location = "bridge:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(c.meter.compilePattern)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	c.root = plan(compiled, &c.meter)
	return c, nil
}

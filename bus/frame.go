package bus

import (
	"encoding/binary"
	"strconv"

	"mcp-a2a-bridge/internal/rawjson"
)

// A nodeID names one run of one bridge. Zero is nobody.
type nodeID uint64

func (n nodeID) String() string { return strconv.FormatUint(uint64(n), 36) }

// A frame is one core NATS message between bridges.
type frame struct {
	kind frameKind
	flag byte
	from nodeID
	call uint64 // the front's number for the call
	// number counts a call's replies: this one, or in a poll those received.
	number uint32
	// size is the length of a body that is too large to come along and has to
	// be pulled; in a pull, the offset; in a poll, the replies asked for so far.
	size uint32
	body []byte
}

type frameKind byte

const (
	frameRequest     frameKind = iota + 1
	frameReply                 // flag: it is the last
	framePoll                  // asks for the next reply; flag: and for a sign of life
	frameAlive                 // that sign
	frameHangUp                // flag: a hangUp
	framePullRequest           // asks for a piece of a large request
	framePullReply             // and of a large reply
	frameChange                // an upstream's, to every bridge

	// These two never cross. The link makes them for a call that waits.
	frameUndelivered
	frameLost
)

// A hangUp says how a caller left. Zero is a front that fell silent.
type hangUp byte

const (
	hangUpCancels hangUp = 1 << iota
	hangUpUnaware        // the caller never learnt the task's id
)

const (
	frameVersion = 1
	frameHeader  = 27
)

// newFrameWriter returns a writer with room for a header.
func newFrameWriter() *rawjson.Writer {
	w := rawjson.Borrow()
	w.Bytes = append(w.Bytes, make([]byte, frameHeader)...)
	return w
}

// put writes f's header over the start of message.
func (f *frame) put(message []byte) {
	message[0], message[1], message[2] = frameVersion, byte(f.kind), f.flag
	binary.LittleEndian.PutUint64(message[3:], uint64(f.from))
	binary.LittleEndian.PutUint64(message[11:], f.call)
	binary.LittleEndian.PutUint32(message[19:], f.number)
	binary.LittleEndian.PutUint32(message[23:], f.size)
}

func (f *frame) header() []byte {
	message := make([]byte, frameHeader)
	f.put(message)
	return message
}

func parseFrame(message []byte) (frame, bool) {
	if len(message) < frameHeader || message[0] != frameVersion {
		return frame{}, false
	}
	return frame{
		kind: frameKind(message[1]), flag: message[2],
		from:   nodeID(binary.LittleEndian.Uint64(message[3:])),
		call:   binary.LittleEndian.Uint64(message[11:]),
		number: binary.LittleEndian.Uint32(message[19:]),
		size:   binary.LittleEndian.Uint32(message[23:]),
		body:   message[frameHeader:],
	}, true
}

// A reply's body is a run of items, each a length, a kind and a JSON value.
type item struct {
	kind  itemKind
	value []byte
	more  bool // the next item is an event, and is already here
}

// The kinds are control characters, after which a Writer puts no comma.
type itemKind byte

const (
	itemEvent  itemKind = iota + 1
	itemValue           // the result of any call but a send
	itemError           // a task.Error
	itemMoved           // nothing ran here: ask the bridge named, or any
	itemStored          // read the task named from the store
)

const itemHeader = 5

func appendItem(w *rawjson.Writer, kind itemKind, write func(*rawjson.Writer)) {
	start := len(w.Bytes)
	w.Bytes = append(w.Bytes, 0, 0, 0, 0, byte(kind))
	write(w)
	binary.LittleEndian.PutUint32(w.Bytes[start:], uint32(len(w.Bytes)-start-itemHeader))
}

func cutItem(body []byte) (first item, rest []byte) {
	end := itemHeader + int(binary.LittleEndian.Uint32(body))
	rest = body[end:]
	more := len(rest) > 0 && itemKind(rest[4]) == itemEvent
	return item{kind: itemKind(body[4]), value: body[itemHeader:end:end], more: more}, rest
}

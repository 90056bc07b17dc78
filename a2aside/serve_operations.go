package a2aside

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"iter"

	"mcp-a2a-bridge/internal/crew"
	"mcp-a2a-bridge/task"
)

// An outcome is what an operation that does not stream returns. The operation
// says which fields are set.
type outcome struct {
	event  task.Event // of a send, a get or a cancel
	page   *task.Page
	pushes []*task.PushConfig
	next   string // the token for more pushes
	card   jsontext.Value
}

// answer runs an operation that does not stream.
func (s *Server) answer(ctx context.Context, in *inbound) (out outcome, err error) {
	if err := in.validate(); err != nil {
		return out, err
	}
	switch in.op {
	case opSend:
		out.event, err = s.send(ctx, in)
	case opGet:
		out.event.Task, err = s.hub.Get(ctx, in.ref())
	case opCancel:
		out.event.Task, err = s.hub.Cancel(ctx, in.ref())
	case opList:
		out.page, err = s.list(ctx, in)
	case opSetPush:
		out.pushes, err = s.setPush(ctx, in)
	case opGetPush:
		out.pushes, err = s.getPush(ctx, in)
	case opListPushes:
		out.pushes, out.next, err = s.listPushes(ctx, in)
	case opDeletePush:
		err = s.hub.DeletePush(ctx, in.ref(), in.pushID)
	case opExtendedCard:
		out.card, err = s.extendedCard(ctx, in)
	}
	out.event = in.present(out.event)
	return out, err
}

// stream runs an operation that streams, and gives emit each event.
func (s *Server) stream(ctx context.Context, in *inbound, emit func(task.Event) error) error {
	if err := in.validate(); err != nil {
		return err
	}
	ctx, cancel := crew.Within(ctx, s.open)
	defer cancel()
	begun := false
	for e, err := range s.events(ctx, in) {
		switch {
		case err != nil && begun && ctx.Err() != nil:
			return nil // The task goes on, and its state tells the client to subscribe again.
		case err != nil:
			return err
		case e.Blank():
			continue
		case !begun && in.op == opSubscribe && e.State().Terminal():
			return task.Errorf(task.UnsupportedOperation, "task %s is %s and will have no more updates; get it instead", in.taskID, e.State())
		}
		begun = true
		if err := emit(in.present(e)); err != nil {
			return err
		}
		if in.version == version03 && e.Status != nil && e.State().AtRest() {
			break // That update was marked final.
		}
	}
	return nil
}

func (s *Server) events(ctx context.Context, in *inbound) iter.Seq2[task.Event, error] {
	if in.op == opSubscribe {
		return s.hub.Follow(ctx, in.ref())
	}
	in.Delivery = task.Delivery{Stream: true, KeepNow: true, KeepFinished: true}
	return s.turn(ctx, in)
}

func (s *Server) send(ctx context.Context, in *inbound) (task.Event, error) {
	in.Delivery = task.Delivery{KeepFinished: true, KeepNow: in.returnImmediately || in.Push != nil}
	var answer task.Event
	for e, err := range s.turn(ctx, in) {
		if err != nil {
			return task.Event{}, err
		}
		if e.Task != nil || e.Message != nil {
			if answer = e; in.returnImmediately {
				break
			}
		}
	}
	if answer.Task == nil && answer.Message == nil {
		return answer, errors.New("the call ended with neither a task nor a message")
	}
	return answer, nil
}

// turn sends the message on, unless it is another bridge's query or watch.
func (s *Server) turn(ctx context.Context, in *inbound) iter.Seq2[task.Event, error] {
	query, watch, err := takeExtension(&in.Request)
	if err == nil && in.Push != nil {
		err = s.admitPush(ctx, in)
	}
	switch {
	case err != nil:
		return task.Fail[task.Event](err)
	case query != nil:
		return s.query(ctx, query)
	case watch != nil && in.op != opStream:
		return task.Fail[task.Event](invalidField(extWatch, "needs %s", opStream.method(in.version)))
	case watch != nil:
		return s.watch(ctx, watch)
	}
	return s.hub.Send(ctx, &in.Request)
}

func (s *Server) query(ctx context.Context, query *task.Query) iter.Seq2[task.Event, error] {
	result, err := s.hub.Query(ctx, query)
	if err != nil {
		return task.Fail[task.Event](err)
	}
	return func(yield func(task.Event, error) bool) { yield(queryAnswer(result), nil) }
}

func (s *Server) watch(ctx context.Context, watch *task.WatchRequest) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		toEvent := watchEvents()
		for change, err := range s.hub.Watch(ctx, watch) {
			if !yield(toEvent(change), err) {
				return
			}
		}
	}
}

func (s *Server) list(ctx context.Context, in *inbound) (*task.Page, error) {
	in.pageSize.n = cmp.Or(in.pageSize.n, defaultPageSize)
	in.historyLength.set = true // A list has history only for a client that asks.
	page, err := s.hub.List(ctx, &task.ListRequest{
		Call: in.Call, ContextID: in.contextID, State: task.ParseState(in.state), ChangedAfter: in.changedAfter,
		PageSize: int(in.pageSize.n), PageToken: in.pageToken, Whole: in.includeArtifacts || in.historyLength.n > 0,
	})
	if err != nil {
		return nil, err
	}
	return &task.Page{Tasks: convertAll(page.Tasks, in.presentTask), NextPageToken: page.NextPageToken, Total: page.Total}, nil
}

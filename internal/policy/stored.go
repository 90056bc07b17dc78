package policy

import (
	"context"
	"iter"

	"mcp-a2a-bridge/task"
)

// The operations here are on stored tasks, whose owners the bus checks.

// Get returns a stored task.
func (f *Front) Get(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	return do(f, "get", &ref.Call, ref.ID, func(op *operation) (*task.Task, error) {
		found, err := f.hub.Get(ctx, ref)
		return op.show(found), err
	})
}

// Cancel stops a task.
func (f *Front) Cancel(ctx context.Context, ref *task.Ref) (*task.Task, error) {
	return do(f, "cancel", &ref.Call, ref.ID, func(op *operation) (*task.Task, error) {
		canceled, err := f.hub.Cancel(ctx, ref)
		return op.show(canceled), err
	})
}

// Follow yields a task and its updates.
func (f *Front) Follow(ctx context.Context, ref *task.Ref) iter.Seq2[task.Event, error] {
	return func(yield func(task.Event, error) bool) {
		op, err := f.begin("follow", &ref.Call)
		defer op.end()
		if op.taskID = ref.ID; err != nil {
			yield(task.Event{}, op.fail(err))
			return
		}
		op.relay(f.hub.Follow(ctx, ref), yield)
	}
}

// List returns a page of the caller's tasks.
func (f *Front) List(ctx context.Context, list *task.ListRequest) (*task.Page, error) {
	return do(f, "list", &list.Call, "", func(op *operation) (*task.Page, error) {
		opened := *list
		var err error
		if opened.ContextID, err = op.contexts.open(list.ContextID); err != nil {
			return nil, err
		}
		page, err := f.hub.List(ctx, &opened)
		if err != nil {
			return nil, err
		}
		for i, listed := range page.Tasks {
			page.Tasks[i] = op.contexts.sealTask(listed)
		}
		return page, nil
	})
}

// Timeline returns what has been stored of a task.
func (f *Front) Timeline(ctx context.Context, ref *task.Ref) ([]task.Step, error) {
	return do(f, "timeline", &ref.Call, ref.ID, func(op *operation) ([]task.Step, error) {
		steps, err := f.hub.Timeline(ctx, ref)
		for i := range steps {
			steps[i].Event = op.contexts.sealEvent(steps[i].Event)
		}
		return steps, err
	})
}

// Activity yields every caller's tasks as they change, to an operator.
func (f *Front) Activity(ctx context.Context, call *task.Call) iter.Seq2[*task.Task, error] {
	if !call.Caller.Operator {
		return task.Fail[*task.Task](task.Errorf(task.Forbidden, "only an operator can watch every task"))
	}
	return f.hub.Activity(ctx, call)
}

// SetPush adds or replaces a task's push config.
func (f *Front) SetPush(ctx context.Context, ref *task.Ref, config *task.PushConfig) (*task.PushConfig, error) {
	return do(f, "set-push", &ref.Call, ref.ID, func(*operation) (*task.PushConfig, error) {
		return f.hub.SetPush(ctx, ref, ownedBy(config, ref.Caller))
	})
}

// Pushes returns a task's push configs.
func (f *Front) Pushes(ctx context.Context, ref *task.Ref) ([]*task.PushConfig, error) {
	return do(f, "get-push", &ref.Call, ref.ID, func(*operation) ([]*task.PushConfig, error) {
		return f.hub.Pushes(ctx, ref)
	})
}

// DeletePush removes a push config.
func (f *Front) DeletePush(ctx context.Context, ref *task.Ref, id string) error {
	_, err := do(f, "delete-push", &ref.Call, ref.ID, func(*operation) (struct{}, error) {
		return struct{}{}, f.hub.DeletePush(ctx, ref, id)
	})
	return err
}

// ForWebhook returns an event as the caller who set a push config knows it.
func (f *Front) ForWebhook(config *task.PushConfig, event task.Event) task.Event {
	translator := f.contextsOf(f.rules.Load(), config.Caller)
	return translator.sealEvent(event)
}

func ownedBy(config *task.PushConfig, caller task.Caller) *task.PushConfig {
	if config == nil {
		return nil
	}
	owned := *config
	owned.Caller = caller.Name
	return &owned
}

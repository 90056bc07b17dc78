package crew

import "context"

// Within returns a context that also ends with life, the lifetime of the work's owner.
func Within(ctx, life context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(life, cancel)
	return ctx, func() { unlink(); cancel() }
}

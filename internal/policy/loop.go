package policy

import (
	"strings"

	"mcp-a2a-bridge/task"
)

// maxHops stops a loop whose bridges never see their own mark again.
const maxHops = 16

// addHop appends one bridge's passing of something to a list of hops, and
// reports false if that closes a loop.
func addHop(via, bridge, through string) (string, bool) {
	hop := bridge + "." + through
	if via == "" {
		return hop, true
	}
	hops := 1
	for passed := range strings.SplitSeq(via, ",") {
		if hops++; hops > maxHops || strings.TrimSpace(passed) == hop {
			return via, false
		}
	}
	return via + "," + hop, true
}

// passThrough marks a call as having gone to its upstream from this bridge.
func (f *Front) passThrough(call *task.Call) error {
	var fresh bool
	if call.Trace.Via, fresh = addHop(call.Trace.Via, f.options.ID, call.Upstream); !fresh {
		return task.Errorf(task.InvalidRequest,
			"the call to %q has come back to this bridge, or crossed %d bridges: they form a loop", call.Upstream, maxHops)
	}
	return nil
}

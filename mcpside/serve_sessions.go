package mcpside

import (
	"sync"
	"time"

	"mcp-a2a-bridge/task"
)

// hostSessions are the sessions on HTTP. Each is known only to its own caller,
// at the endpoint where it began. The zero value is ready to use.
type hostSessions struct {
	mu       sync.Mutex
	byCaller map[string]map[string]*hostSession
}

// sessionUse is the part of a session that hostSessions guards.
type sessionUse struct {
	users     int
	idleSince time.Time
	sweep     *time.Timer
}

// add admits a session, if need be in place of its caller's longest idle one.
func (all *hostSessions) add(session *hostSession) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	caller, options := session.call.Caller.Name, session.server.options()
	if len(all.byCaller[caller]) >= options.MaxSessions {
		oldest := longestIdle(all.byCaller[caller])
		if oldest == nil {
			return false
		}
		all.remove(oldest)
	}
	if all.byCaller == nil {
		all.byCaller = map[string]map[string]*hostSession{}
	}
	if all.byCaller[caller] == nil {
		all.byCaller[caller] = map[string]*hostSession{}
	}
	all.byCaller[caller][session.id] = session
	session.use.idleSince = time.Now()
	session.use.sweep = time.AfterFunc(options.SessionIdle, func() { all.endIfIdle(session) })
	return true
}

func longestIdle(sessions map[string]*hostSession) *hostSession {
	var oldest *hostSession
	for _, session := range sessions {
		if session.use.users == 0 && (oldest == nil || session.use.idleSince.Before(oldest.use.idleSince)) {
			oldest = session
		}
	}
	return oldest
}

// acquire returns a session, or nil, and holds it until release.
func (all *hostSessions) acquire(id string, call *task.Call) *hostSession {
	all.mu.Lock()
	defer all.mu.Unlock()
	session := all.byCaller[call.Caller.Name][id]
	if session == nil || session.call.Upstream != call.Upstream {
		return nil
	}
	session.use.users++
	return session
}

func (all *hostSessions) release(session *hostSession) {
	all.mu.Lock()
	defer all.mu.Unlock()
	session.use.users--
	session.use.idleSince = time.Now()
}

func (all *hostSessions) endIfIdle(session *hostSession) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byCaller[session.call.Caller.Name][session.id] == nil {
		return
	}
	left := session.server.options().SessionIdle
	if session.use.users == 0 {
		left -= time.Since(session.use.idleSince)
	}
	if left > 0 {
		session.use.sweep.Reset(left)
		return
	}
	all.remove(session)
}

func (all *hostSessions) end(session *hostSession) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.remove(session)
}

func (all *hostSessions) remove(session *hostSession) {
	caller := session.call.Caller.Name
	if delete(all.byCaller[caller], session.id); len(all.byCaller[caller]) == 0 {
		delete(all.byCaller, caller)
	}
	session.use.sweep.Stop()
	session.close()
}

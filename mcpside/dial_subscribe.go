package mcpside

import (
	"context"

	"mcp-a2a-bridge/internal/rawjson"
)

// subscribe returns an exchange that gets the server's announcements.
func (c *serverConn) subscribe(ctx context.Context, resources []string) (news *exchange, stop func(), err error) {
	if !c.can("resources", "subscribe") {
		resources = nil
	}
	if c.stateless {
		if news = c.openListen(ctx, resources); news != nil {
			return news, c.addWatcher(news, news.close), nil
		}
		resources = nil
	}
	news = &exchange{conn: c, wake: make(chan struct{}, 1)}
	var subscribed []string
	stop = c.addWatcher(news, func() {
		c.client.spawn(&c.client.work, func() {
			ctx, cancel := context.WithTimeout(c.ctx, postTimeout)
			defer cancel()
			for _, uri := range subscribed {
				_ = c.countSubscriber(ctx, uri, -1) // At worst the server goes on telling nobody.
			}
		})
	})
	for _, uri := range resources {
		if err := c.countSubscriber(ctx, uri, +1); err != nil {
			stop()
			return nil, nil, err
		}
		subscribed = append(subscribed, uri)
	}
	return news, stop, nil
}

// openListen returns nil if the server has nothing to announce, or refuses to.
func (c *serverConn) openListen(ctx context.Context, resources []string) *exchange {
	var w rawjson.Writer
	w.BeginObject()
	w.OptBool("toolsListChanged", c.can("tools", "listChanged"))
	w.OptBool("promptsListChanged", c.can("prompts", "listChanged"))
	w.OptBool("resourcesListChanged", c.can("resources", "listChanged"))
	w.OptStrings("resourceSubscriptions", resources)
	w.EndObject()
	if string(w.Bytes) == "{}" {
		return nil
	}
	news := c.open(ctx, &serverRequest{method: methodListen, params: rawjson.Set(nil, "notifications", w.Bytes)})
	patience, cancel := context.WithTimeout(ctx, c.client.options.ProbeTimeout)
	defer cancel()
	if ack, err := news.next(patience); err == nil && ack.IsResponse() || err != nil && patience.Err() == nil {
		news.close()
		c.client.log.Debug("the server announces no changes, so its tools are listed now and then")
		return nil
	}
	return news
}

func (c *serverConn) addWatcher(news *exchange, end func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers[news] = struct{}{}
	return func() {
		c.mu.Lock()
		delete(c.watchers, news)
		c.mu.Unlock()
		end()
	}
}

// countSubscriber subscribes a session to a resource for its first watcher, and
// unsubscribes it after its last.
func (c *serverConn) countSubscriber(ctx context.Context, uri string, change int) (err error) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	switch before := c.subscribers[uri]; {
	case before == 0:
		if _, err = c.ask(ctx, methodResourcesSubscribe, paramsOf("uri", uri)); err != nil {
			return err
		}
	case before+change == 0:
		delete(c.subscribers, uri)
		_, err = c.ask(ctx, methodResourcesUnsubscribe, paramsOf("uri", uri))
		return err
	}
	c.subscribers[uri] += change
	return nil
}

func (c *serverConn) broadcast(m serverMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for news := range c.watchers {
		news.deliver(m)
	}
}

// lookAgain is the method of a notification that only we send, to our own watchers.
const lookAgain = "look again"

// doubt has the watchers find out whether the server is still there.
func (c *serverConn) doubt() {
	if !c.toolsChanged.Swap(true) {
		c.broadcast(serverMessage{Method: lookAgain})
	}
}

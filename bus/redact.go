package bus

import (
	"errors"
	"net/url"
	"strings"
)

// withoutCredentials returns a list of servers as it may be logged.
func withoutCredentials(urls string) string {
	if urls == "" {
		return "the embedded server"
	}
	// A password may hold a comma, so all before the last @ has to go.
	return urls[strings.LastIndexByte(urls, '@')+1:]
}

// errorWithoutURL drops a parse error, which quotes the URL, password and all.
func errorWithoutURL(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("the URL is not valid; it should look like nats://user:password@host:4222")
	}
	return err
}

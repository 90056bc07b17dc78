package call

import (
	"testing"

	"mcp-a2a-bridge/task"
)

func TestAnAttachedURLIsNamedByItsPath(t *testing.T) {
	for _, want := range []task.Part{
		{URL: "https://files.test/trip/dates.pdf?signature=a/b.c#page=2", Filename: "dates.pdf", MediaType: "application/pdf"},
		{URL: "https://files.test/my%20trip.html", Filename: "my trip.html", MediaType: "text/html"},
		{URL: "https://files.test"},
	} {
		var message task.Message
		if err := attach(&message, []string{want.URL}); err != nil {
			t.Fatal(err)
		}
		if got := message.Parts[0]; got.URL != want.URL || got.Filename != want.Filename || got.MediaType != want.MediaType {
			t.Errorf("%s became %s, named %q, of type %q", want.URL, got.URL, got.Filename, got.MediaType)
		}
	}
}

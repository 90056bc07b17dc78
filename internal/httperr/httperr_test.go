package httperr_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"mcp-a2a-bridge/internal/httperr"
)

func TestRetryAfterInEachForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock stands at the start of 2000.
		for _, row := range []struct {
			value, date string
			want        time.Duration
		}{
			{"7", "", 7 * time.Second},
			{"Sat, 01 Jan 2000 00:02:00 GMT", "", 2 * time.Minute},
			{"Saturday, 01-Jan-00 00:02:00 GMT", "", 2 * time.Minute},
			{"Fri, 08 Jan 2027 12:00:30 GMT", "Fri, 08 Jan 2027 12:00:00 GMT", 30 * time.Second},
			{"Fri, 31 Dec 1999 23:59:59 GMT", "", 0},
			{"-1", "", 0},
			{"9223372036854775807", "", 0},
			{"soon", "", 0},
			{"", "", 0},
		} {
			if got := httperr.RetryAfter(http.Header{"Retry-After": {row.value}, "Date": {row.date}}); got != row.want {
				t.Errorf("%q at %q is %v, want %v", row.value, row.date, got, row.want)
			}
		}
	})
}

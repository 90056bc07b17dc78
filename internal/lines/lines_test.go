package lines

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestOverlongLineKeepsItsEndsAndItsNeighbours(t *testing.T) {
	for _, size := range []int{1000, 3 * bufferSize, 10*bufferSize - 5} {
		var got []string
		var end error
		text := "first\r\n \nbegin" + strings.Repeat("x", size) + "end\n" + strings.Repeat("y", 600) + "\nlast"
		for line, err := range Read(strings.NewReader(text), 600) {
			if line.Cut != strings.HasPrefix(string(line.Text), "begin") || len(line.Text) > 600 {
				t.Errorf("a line of %d bytes, cut %t", len(line.Text), line.Cut)
			}
			if end = err; err == nil {
				got = append(got, string(line.Text))
			}
		}
		if len(got) != 4 || got[0] != "first" || !strings.HasSuffix(got[1], "xend") || got[3] != "last" || !errors.Is(end, io.EOF) {
			t.Errorf("with %d bytes: %.40q, then %v", size, got, end)
		}
	}
}

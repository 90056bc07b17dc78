package terminal

import "testing"

func TestEscapesDoNotReachTheTerminal(t *testing.T) {
	if got, want := Text("a\x1b[2Jb\r\nc\rd\u009b\u202e\t東"), "a\uFFFD[2Jb\nc\uFFFDd\uFFFD\uFFFD\t東"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
	if got, want := Line("東京 is\n  far away", 8), "東京 is f…"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
}

package demo

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// stepTime is how long each of the courier's steps takes, so that people can see its progress.
const stepTime = 200 * time.Millisecond

// courierHandler serves an A2A agent that rebooks deliveries, after a question.
func courierHandler(url string) http.Handler {
	card := &a2a.AgentCard{
		Name: "Courier", Description: "Looks after parcels that were not delivered.", Version: "1.0.0",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:   []string{"text/plain"},
		DefaultOutputModes:  []string{"text/plain"},
		Skills: []a2a.AgentSkill{{
			ID: "redeliver", Name: "Redeliver a parcel", Tags: []string{"parcels"},
			Description: "Books a new delivery for a parcel that was missed.",
			Examples:    []string{"Please deliver parcel PX-204 again."},
		}},
	}
	agent := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(redeliver), a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	routes := http.NewServeMux()
	routes.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	routes.Handle("/{$}", a2asrv.NewJSONRPCHandler(agent))
	return routes
}

func redeliver(ctx context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if turn.StoredTask == nil && !yield(a2a.NewSubmittedTask(turn, turn.Message), nil) {
			return
		}
		for _, event := range courierEvents(turn) {
			if !yield(event, nil) {
				return
			}
			if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok && update.Status.State == a2a.TaskStateWorking {
				select {
				case <-time.After(stepTime):
				case <-ctx.Done():
					return
				}
			}
		}
	}
}

// courierEvents returns all that the courier has to say in one turn.
func courierEvents(turn *a2asrv.ExecutorContext) []a2a.Event {
	say := func(state a2a.TaskState, format string, args ...any) a2a.Event {
		words := a2a.NewTextPart(fmt.Sprintf(format, args...))
		return a2a.NewStatusUpdateEvent(turn, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, turn, words))
	}
	request := turn.Message
	if turn.StoredTask != nil {
		request = turn.StoredTask.History[0]
	}
	parcel := strings.ToUpper(regexp.MustCompile(`(?i)\bPX-\d+`).FindString(textOf(request.Parts)))
	switch {
	case parcel == "":
		return []a2a.Event{say(a2a.TaskStateRejected, "I need the parcel's number, such as PX-204.")}
	case turn.StoredTask == nil:
		return []a2a.Event{
			say(a2a.TaskStateWorking, "Looking for %s", parcel),
			say(a2a.TaskStateWorking, "Found it at the north depot"),
			say(a2a.TaskStateInputRequired, "Which day suits you?"),
		}
	}
	day := strings.TrimSpace(textOf(turn.Message.Parts))
	return []a2a.Event{
		say(a2a.TaskStateWorking, "Booking a van for %s", day),
		a2a.NewArtifactEvent(turn, a2a.NewTextPart(fmt.Sprintf("%s will arrive on %s, between 9 and 12.", parcel, day))),
		a2a.NewStatusUpdateEvent(turn, a2a.TaskStateCompleted, nil),
	}
}

func textOf(parts a2a.ContentParts) string {
	var lines []string
	for _, part := range parts {
		if text := part.Text(); text != "" {
			lines = append(lines, text)
		}
	}
	return strings.Join(lines, "\n")
}

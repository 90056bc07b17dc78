package dashboard

import (
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"mcp-a2a-bridge/task"
)

const (
	// shortText and longText bound, in bytes, a peer's words in a list and on their own.
	shortText, longText = 300, 4000

	defaultLimit, scanPage = 50, 500

	// activityRate is the most changes a second that one watcher is told of, so
	// that an open dashboard costs a busy bridge little.
	activityRate = 500
)

// A Summary is a task as a list shows it.
type Summary struct {
	ID       string     `json:"id"`
	State    task.State `json:"state"`
	Upstream string     `json:"upstream,omitzero"`
	Skill    string     `json:"skill,omitzero"`
	Caller   string     `json:"caller,omitzero"`
	Created  time.Time  `json:"created"`
	Changed  time.Time  `json:"changed"`
	// Says is the beginning of the status's message.
	Says     string    `json:"says,omitzero"`
	Question *Question `json:"question,omitzero"`
}

// IsApproval reports whether the task is a call that waits for a yes or a no.
func (t *Summary) IsApproval() bool { return t.Question != nil && t.Question.Arguments != nil }

func summarize(t *task.Task) Summary {
	summary := Summary{
		ID: t.ID, State: t.Status.State, Upstream: t.Record.Upstream, Skill: t.Record.Skill, Caller: t.Record.Caller,
		Created: t.Record.Created, Changed: t.Status.Timestamp,
		Says: excerpt(t.Status.Message.Text(), shortText), Question: questionOf(t.Status),
	}
	if summary.Changed.IsZero() {
		summary.Changed = summary.Created
	}
	return summary
}

// A Filter picks tasks. A zero field filters nothing.
type Filter struct {
	State                      task.State
	Upstream, Caller, IDPrefix string
	Approvals                  bool
	// Limit is the most tasks to return; 50 if it is zero.
	Limit int
}

func (f Filter) query() url.Values {
	return url.Values{
		"state": {string(f.State)}, "upstream": {f.Upstream}, "caller": {f.Caller}, "prefix": {f.IDPrefix},
		"approvals": {strconv.FormatBool(f.Approvals)}, "limit": {strconv.Itoa(f.Limit)},
	}
}

func filterOf(r *http.Request) (Filter, error) {
	f := Filter{
		State: task.State(r.FormValue("state")), Upstream: r.FormValue("upstream"), Caller: r.FormValue("caller"),
		IDPrefix: r.FormValue("prefix"), Approvals: r.FormValue("approvals") == "true",
	}
	if f.State != "" && task.ParseState(string(f.State)) != f.State {
		return f, task.Errorf(task.InvalidParams, "%.40q is not a state; the states are %s", f.State, strings.Join(States(), ", "))
	}
	if f.Approvals && f.State == "" {
		f.State = task.InputRequired
	}
	if f.Limit, _ = strconv.Atoi(r.FormValue("limit")); f.Limit <= 0 {
		f.Limit = defaultLimit
	}
	return f, nil
}

// States returns what [Filter.State] may be.
func States() []string {
	return []string{
		string(task.Submitted), string(task.Working), string(task.InputRequired), string(task.AuthRequired),
		string(task.Completed), string(task.Failed), string(task.Canceled), string(task.Rejected),
	}
}

// pick returns a task's summary, if the filter lets it through.
func (f Filter) pick(t *task.Task) (Summary, bool) {
	if f.State != "" && t.Status.State != f.State || f.Caller != "" && t.Record.Caller != f.Caller || !strings.HasPrefix(t.ID, f.IDPrefix) {
		return Summary{}, false
	}
	summary := summarize(t)
	return summary, !f.Approvals || summary.IsApproval()
}

// A List is the latest tasks that fit a filter, the last changed first.
type List struct {
	Tasks []Summary `json:"tasks"`
	// More says that the limit left some out.
	More bool `json:"more"`
}

func (s *server) list(r *http.Request) (List, error) {
	filter, err := filterOf(r)
	if err != nil {
		return List{}, err
	}
	var list List
	request := &task.ListRequest{Call: callOf(r, filter.Upstream), State: filter.State, PageSize: min(filter.Limit, scanPage) + 1}
	for {
		page, err := s.Hub.List(r.Context(), request)
		if err != nil {
			return List{}, err
		}
		for _, t := range page.Tasks {
			summary, picked := filter.pick(t)
			if list.More = picked && len(list.Tasks) == filter.Limit; list.More {
				return list, nil
			} else if picked {
				list.Tasks = append(list.Tasks, summary)
			}
		}
		if request.PageToken, request.PageSize = page.NextPageToken, scanPage; request.PageToken == "" {
			return list, nil
		}
	}
}

func (s *server) activity(r *http.Request) iter.Seq2[Summary, error] {
	filter, err := filterOf(r)
	if err != nil {
		return task.Fail[Summary](err)
	}
	return func(yield func(Summary, error) bool) {
		call, pace := callOf(r, filter.Upstream), rate.NewLimiter(activityRate, activityRate)
		for t, err := range s.Hub.Activity(r.Context(), &call) {
			if err != nil {
				yield(Summary{}, err)
				return
			}
			if summary, picked := filter.pick(t); picked && !yield(summary, nil) || pace.Wait(r.Context()) != nil {
				return
			}
		}
	}
}

func (s *server) cancel(r *http.Request) (Summary, error) {
	canceled, err := s.Hub.Cancel(r.Context(), refOf(r))
	if err != nil {
		return Summary{}, err
	}
	return summarize(canceled), nil
}

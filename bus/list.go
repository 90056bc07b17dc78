package bus

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"mcp-a2a-bridge/task"
)

const defaultPageSize, maxPageSize = 50, 1000

// List returns a page of stored tasks, the latest changed first.
func (b *Bus) List(ctx context.Context, list *task.ListRequest) (*task.Page, error) {
	before, err := readPageToken(list.PageToken)
	if err != nil {
		return nil, err
	}
	if err := b.catchUpAll(ctx); err != nil {
		return nil, err
	}
	size := min(list.PageSize, maxPageSize)
	if size <= 0 {
		size = defaultPageSize
	}
	places, total := b.index.list(list, before, size+1)
	page := &task.Page{Total: total}
	if len(places) > size {
		places = places[:size]
		page.NextPageToken = pageToken(places[size-1].position)
	}
	var batch *journalled // Neighbours in a list mostly share one.
	var bodies []byte
	for _, at := range places {
		var l *taskLog
		if at.journalled == nil {
			l, err = b.store.load(ctx, at)
		} else if at.journalled != batch {
			batch = at.journalled
			bodies, err = b.store.readPieces(ctx, b.store.recent, batch.pieces)
		}
		if errors.Is(err, errEvicted) {
			batch = nil
			continue
		} else if err != nil {
			return nil, storeError(err)
		}
		if l == nil {
			l = at.journalledIn(bodies)
		}
		if list.Whole {
			page.Tasks = append(page.Tasks, &l.task)
		} else {
			page.Tasks = append(page.Tasks, l.outline())
		}
	}
	return page, nil
}

// list returns the latest tasks before a position, and how many there are on all pages.
func (x *index) list(list *task.ListRequest, before position, size int) (places []place, total int) {
	from := position{changed: math.MinInt64}
	if after := list.ChangedAfter; after.Year() > 2200 {
		return nil, 0 // That is past what nanoseconds can count.
	} else if after.Unix() > 0 {
		from.changed = after.UnixNano()
	}
	matches := func(s *shelf) bool { return s.visibleTo(&list.Call) && (list.State == "" || list.State == s.state) }

	x.mu.Lock()
	defer x.mu.Unlock()
	var candidates []*entry
	if list.ContextID != "" {
		for e := x.contexts[xxhash.Sum64String(list.ContextID)]; e != nil; e = e.older {
			if matches(e.shelf) && e.changed >= from.changed {
				if total++; e.compare(before) < 0 {
					candidates = append(candidates, e)
				}
			}
		}
	} else {
		for _, s := range x.shelves {
			if matches(s) {
				start := s.search(from)
				end := max(start, s.search(before))
				total += len(s.entries) - start
				candidates = append(candidates, s.entries[max(start, end-size):end]...)
			}
		}
	}
	slices.SortFunc(candidates, func(a, b *entry) int { return b.compare(a.position) })
	for _, e := range candidates[:min(size, len(candidates))] {
		places = append(places, e.place)
	}
	return places, total
}

func pageToken(last position) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(last.id[:], uint64(last.changed)))
}

func readPageToken(token string) (position, error) {
	if token == "" {
		return position{changed: math.MaxInt64}, nil
	}
	const idSize = len(uuid.UUID{})
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != idSize+8 {
		return position{}, &task.Error{Code: task.InvalidParams, Field: "pageToken", Message: "pageToken is not one that an earlier page gave"}
	}
	return position{int64(binary.BigEndian.Uint64(raw[idSize:])), uuid.UUID(raw)}, nil
}

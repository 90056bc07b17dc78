package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

const (
	// Hosts put a prefix of their own before a name, and refuse more than 60 in all.
	maxNameLength = 40
	// reservedPrefix starts the names of the bridge's own tools.
	reservedPrefix = "bridge_"
)

// ToolNames returns for each id a unique name of at most 40 of [A-Za-z0-9_-]
// that does not start with bridge_. An id that is such a name keeps it, and no
// name depends on the order of the ids.
func ToolNames(ids []string) []string {
	wanted, claims := make([]string, len(ids)), map[string]int{}
	for i, id := range ids {
		if wanted[i] = nameCharacters(id); strings.HasPrefix(wanted[i], reservedPrefix) {
			wanted[i] = "agent_" + wanted[i]
		}
		claims[wanted[i]]++
	}
	names, taken := make([]string, len(ids)), map[string]bool{}
	var rest []int
	for i, name := range wanted {
		readable := strings.Trim(name, "_") != "" && len(name) <= maxNameLength
		if readable && !taken[name] && (name == ids[i] || claims[name] == 1) {
			names[i], taken[name] = name, true
		} else {
			rest = append(rest, i)
		}
	}
	slices.SortStableFunc(rest, func(a, b int) int { return strings.Compare(ids[a], ids[b]) })
	for _, i := range rest {
		name := withHash(wanted[i], ids[i])
		for attempt := len(taken); taken[name]; attempt++ {
			name = withHash(wanted[i], ids[i]+"\x00"+strconv.Itoa(attempt))
		}
		names[i], taken[name] = name, true
	}
	return names
}

func nameCharacters(text string) string {
	return strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' {
			return c
		}
		return '_'
	}, text)
}

// withHash ends name with a hash of what it stands for. A long name loses its
// middle, since its start names the agent and its end tells skills apart.
func withHash(name, original string) string {
	sum := sha256.Sum256([]byte(original))
	suffix := "_" + hex.EncodeToString(sum[:3])
	if room := maxNameLength - len(suffix); len(name) > room {
		name = name[:room/2] + "-" + name[len(name)-room/2:]
	}
	if name+"_" == reservedPrefix {
		return name + "-" + suffix[1:]
	}
	return name + suffix
}

// mediaTypePrefix starts the media type of each exported tool.
const mediaTypePrefix = "application/vnd.mcp."

// toolMediaType names a tool's input or output. It holds the server's name, so
// it is unique on a merged card too.
func toolMediaType(server, tool, direction string) string {
	return mediaTypePrefix + mediaTypeLabel(server) + "." + mediaTypeLabel(tool) + "." + direction + ".v1+json"
}

// mediaTypeLabel keeps names apart although media types ignore case.
func mediaTypeLabel(name string) string {
	label := strings.ToLower(nameCharacters(name))
	if label == name && len(label) <= maxNameLength {
		return label
	}
	return withHash(label, name)
}

// essence returns a media type without its parameters, in lower case.
func essence(mediaType string) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

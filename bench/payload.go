package main

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

const (
	// markHole is where a payload takes a mark that is new for each call, and that
	// the reply has to repeat. Marks are whole base64 words, so images can have them.
	markHole = "MARK????????????"
	// streamPieces is how many chunks or progress notes a streaming far end sends.
	streamPieces = 100
)

// A payload is what a call carries, in the form for each direction.
type payload struct {
	size  int    // the least that a whole answer can be
	tool  string // of the far server
	skill string // the arguments of the far agent's tool
	args  string // the arguments of the far server's tool
}

type payloadKind func(random *rand.Rand, size int) payload

func text(random *rand.Rand, size int) payload {
	vocabulary := strings.Fields(`a parcel left Kraków at noon with 12 boxes marked "fragile" for the depot in 大阪 and is due on Friday`)
	written := []byte(markHole)
	for len(written) < size {
		space := byte(' ')
		if random.IntN(12) == 0 {
			space = '\n'
		}
		written = append(append(written, space), vocabulary[random.IntN(len(vocabulary))]...)
	}
	args := fmt.Sprintf(`{"message":%s}`, []byte(rawjson.Quote(string(written))))
	return payload{size: size, tool: "echo", skill: args, args: args}
}

// chunk is a text that a far end repeats streamPieces times.
func chunk(random *rand.Rand, size int) payload {
	p := text(random, size/streamPieces)
	p.size = size / streamPieces * streamPieces
	return p
}

func image(random *rand.Rand, size int) payload {
	pixels := make([]byte, base64.StdEncoding.DecodedLen(size))
	for i := range pixels {
		pixels[i] = byte(random.Uint32())
	}
	encoded := markHole + base64.StdEncoding.EncodeToString(pixels)
	return payload{
		size: size, tool: "picture", args: `{"message":"` + encoded + `"}`,
		skill: `{"message":"Look.","files":[{"media_type":"image/png","base64":"` + encoded + `"}]}`,
	}
}

// strictRecords is a schema that has something to say about each value of records.
const strictRecords = `{"type":"object","additionalProperties":false,"required":["batch","parcels"],"properties":{` +
	`"batch":{"type":"string","maxLength":64},"parcels":{"type":"array","items":{"$ref":"#/$defs/parcel"}}},` +
	`"$defs":{"parcel":{"type":"object","additionalProperties":false,"required":["number","code","kilos","state"],"properties":{` +
	`"number":{"type":"integer","minimum":0},"code":{"type":"string","pattern":"^[A-Z]{2}-[0-9]+$"},` +
	`"kilos":{"type":"number","exclusiveMinimum":0,"maximum":1000},"state":{"enum":["packed","sent","lost"]},` +
	`"stops":{"type":"array","maxItems":8,"items":{"type":"string","minLength":1}}}}}}`

func records(random *rand.Rand, size int) payload {
	var parcels []string
	for written := 0; written < size; written += len(parcels[len(parcels)-1]) {
		parcels = append(parcels, fmt.Sprintf(`{"number":%d,"code":"PL-%d","kilos":%d.5,"state":%q,"stops":["Kraków","Osaka"]}`,
			random.IntN(1e9), random.IntN(1e5), random.IntN(900), []string{"packed", "sent", "lost"}[random.IntN(3)]))
	}
	return payload{size: size, tool: "file", args: `{"batch":"` + markHole + `","parcels":[` + strings.Join(parcels, ",") + `]}`}
}

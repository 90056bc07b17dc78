package agentcard

import (
	"slices"
	"sync"
)

// Derive returns build(card), working it out once for each card and key, so
// that a call costs the same however many skills there are. Keys are compared
// like context keys: give them a type of their own.
func Derive[K comparable, V any](card *Card, key K, build func(*Card) V) V {
	once, ok := card.derived.Load(key)
	if !ok {
		once, _ = card.derived.LoadOrStore(key, sync.OnceValue(func() V { return build(card) }))
	}
	return once.(func() V)() // A key's type fixes its value's.
}

// Clone returns a card whose fields, skills and warnings may be replaced.
func (c *Card) Clone() *Card {
	return &Card{
		Name: c.Name, Description: c.Description, Version: c.Version, Provider: c.Provider,
		DocumentationURL: c.DocumentationURL, IconURL: c.IconURL,
		Interfaces: slices.Clone(c.Interfaces), Extensions: slices.Clone(c.Extensions),
		Streaming: c.Streaming, PushNotifications: c.PushNotifications, ExtendedCard: c.ExtendedCard,
		SecuritySchemes: c.SecuritySchemes, SecurityRequirements: c.SecurityRequirements,
		InputModes: c.InputModes, OutputModes: c.OutputModes, Skills: slices.Clone(c.Skills),
		Server: c.Server, Reached: c.Reached, Warnings: slices.Clone(c.Warnings),
	}
}

type skillIndexKey struct{}

// Skill returns the skill with an id, or nil.
func (c *Card) Skill(id string) *Skill {
	return Derive(c, skillIndexKey{}, func(c *Card) map[string]*Skill {
		index := make(map[string]*Skill, len(c.Skills))
		for i := range slices.Backward(c.Skills) {
			index[c.Skills[i].ID] = &c.Skills[i]
		}
		return index
	})[id]
}

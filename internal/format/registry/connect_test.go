package registry

import (
	"encoding/json"
	"testing"

	"kpipe/internal/schema"
)

const (
	envelopeStart = `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},{"name":"after","type":["null","a.Value"]},{"name":"before","type":`
	// A row that holds itself, which no table does, must still end.
	endlessRow = `{"type":"record","name":"Value","fields":[{"name":"n","type":{"type":"int","connect.type":"int16"}},{"name":"next","type":{"type":"array","items":"Value"}}]}`
)

func TestOnlyAnEnvelopeHasAConnectSchema(t *testing.T) {
	if got := connectSchemaOf(&schema.Registered{Type: schema.Avro, Text: endlessRow}); got != nil {
		t.Errorf("a plain record has the schema %s", got)
	}
	var got connectType
	err := json.Unmarshal(connectSchemaOf(&schema.Registered{Type: schema.Avro, Text: envelopeStart + endlessRow + "}]}"}), &got)
	if err != nil || got.Fields[0].Fields[0].Type != "int16" || got.Fields[0].Fields[1].Items.Type != "struct" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzConnectSchema(f *testing.F) {
	f.Add(envelopeStart + endlessRow + "}]}")
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) {
			return // avro.Parse has refused it by then
		}
		if got := connectSchemaOf(&schema.Registered{Type: schema.Avro, Text: text}); got != nil && !json.Valid(got) {
			t.Fatalf("got %s", got)
		}
	})
}

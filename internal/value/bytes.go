package value

import "encoding/base64"

// Outside the line format, which has its own form for bytes, text that must hold any bytes holds them
// in standard base64 with padding.

// AppendBase64 appends bytes as base64.
func AppendBase64(dst, b []byte) []byte { return base64.StdEncoding.AppendEncode(dst, b) }

// AppendQuotedBase64 appends bytes as a JSON string of base64.
func AppendQuotedBase64(dst, b []byte) []byte { return append(AppendBase64(append(dst, '"'), b), '"') }

// DecodeBase64 is the reverse of AppendBase64.
func DecodeBase64(text []byte) ([]byte, error) { return base64.StdEncoding.AppendDecode(nil, text) }

package format

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// Transcode converts each message from the named character set to UTF-8, and then decodes it.
func Transcode(name string, inner Decoder) (Decoder, error) {
	// IANA's names are Java's. The web's add such spellings as utf8 and gb2312.
	charset, _ := ianaindex.IANA.Encoding(name)
	if charset == nil {
		charset, _ = htmlindex.Get(name)
	}
	switch charset {
	case nil:
		return nil, fmt.Errorf("unknown encoding %q; give the one that the messages were written in, by a name such as GBK, GB18030, Big5, Shift_JIS or UTF-16", name)
	case unicode.UTF8:
		return inner, nil
	}
	return DecoderFunc(func(dst, message []byte) ([]byte, error) {
		text, err := charset.NewDecoder().Bytes(message)
		// The library puts U+FFFD for bad bytes. Only one that was in the message encodes back to it.
		if err == nil && bytes.ContainsRune(text, utf8.RuneError) {
			if again, _ := charset.NewEncoder().Bytes(text); !bytes.Equal(again, message) {
				return dst, fmt.Errorf("the message is not valid %s", name)
			}
		}
		if err != nil {
			return dst, fmt.Errorf("the message is not valid %s: %w", name, err)
		}
		return inner.AppendJSON(dst, text)
	}), nil
}

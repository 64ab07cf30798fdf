package stream

// NextMember finds the first member with this name in a validated object, after index from, which is
// 0 or the end that an earlier call returned. It checks nothing again, and stops at what it seeks.
func NextMember(object []byte, from int, name string) (value []byte, end int) {
	for i := skipBetween(object, max(from, 1)); i < len(object)-1; i = skipBetween(object, end) {
		end = plainWords(object, i+1)
		text := object[i+1 : end]
		if end++; object[end-1] != '"' {
			end = skipString(object, i)
			text, _ = new(Arena).Text(object[i:end])
		}
		start := skipBetween(object, end)
		if end = SkipValue(object, start); string(text) == name {
			return object[start:end:end], end
		}
	}
	return nil, 0
}

// Element returns an element of a validated array, or nil if it has none with this index.
func Element(array []byte, index int) []byte {
	for i := skipBetween(array, 1); i < len(array)-1 && index >= 0; index-- {
		end := SkipValue(array, i)
		if index == 0 {
			return array[i:end:end]
		}
		i = skipBetween(array, end)
	}
	return nil
}

// skipBetween passes the space, commas and colons between names and values.
func skipBetween(src []byte, i int) int {
	for src[i] == ',' || src[i] == ':' || src[i] <= ' ' {
		i++
	}
	return i
}

// skipString passes a string that is inside an object or array.
func skipString(src []byte, i int) int {
	for i = plainWords(src, i+1); src[i] != '"'; i++ {
		if src[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// SkipValue passes a value that is inside a validated object or array.
func SkipValue(src []byte, i int) int {
	for depth := 0; ; {
		switch c := src[i]; {
		case c == '"':
			if i = skipString(src, i); depth == 0 {
				return i
			}
			continue
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case depth == 0 && (c == ',' || c <= ' '):
			return i
		}
		i++
	}
}

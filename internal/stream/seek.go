package stream

// Element returns an element of a validated array, or nil if it has none with this index.
func Element(array []byte, index int) []byte {
	for i := skipBetween(array, 1); i < len(array)-1 && index >= 0; index-- {
		end := skipValue(array, i)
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

// skipValue passes a value that is inside a validated object or array.
func skipValue(src []byte, i int) int {
	for depth := 0; ; {
		switch c := src[i]; {
		case c == '"':
			i = skipString(src, i)
			if depth == 0 {
				return i
			}
			continue
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			if depth <= 0 {
				return i + 1 + depth
			}
		case depth == 0 && (c == ',' || c <= ' '):
			return i
		}
		i++
	}
}

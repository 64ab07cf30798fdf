package stream

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
)

// JSON lets an object repeat a name. In every program the last member of that name counts, in the
// place of the first, as in jq and JavaScript. The scanner keeps them all, so this file applies the rule.

// Find returns the value of the member with this name, or nil.
func Find(members []Member, name string) []byte {
	for i := len(members) - 1; i >= 0; i-- {
		if m := &members[i]; len(m.Name) == len(name) && (name == "" || m.Name[0] == name[0]) && string(m.Name) == name {
			return m.Value
		}
	}
	return nil
}

// Distinct leaves one member for each name. It works in place, and changes nothing if no name repeats.
func Distinct(members []Member) []Member {
	const few = 32
	if len(members) > few {
		return distinctOfMany(members)
	}
	var seen [4]uint64 // a bit for each hash, so that most names need no search
	kept := 0
	for i := range members {
		name, hash := members[i].Name, uint8(0)
		if n := len(name); n > 0 {
			hash = uint8(n)*59 + name[0]*31 + name[n/2]*11 + name[n-1]
		}
		if seen[hash/64]&(1<<(hash%64)) != 0 {
			if first := slices.IndexFunc(members[:kept], func(m Member) bool { return string(m.Name) == string(name) }); first >= 0 {
				members[first].Value = members[i].Value
				continue
			}
		}
		seen[hash/64] |= 1 << (hash % 64)
		if kept < i {
			members[kept] = members[i]
		}
		kept++
	}
	return members[:kept]
}

var (
	nameSeed   = maphash.MakeSeed()
	nameTables = sync.Pool{New: func() any { return new([]int32) }}
)

// distinctOfMany takes linear time, with a hash table of indexes plus one.
func distinctOfMany(members []Member) []Member {
	pooled := nameTables.Get().(*[]int32)
	defer nameTables.Put(pooled)
	size := uint64(2) << bits.Len(uint(len(members)))
	table := slices.Grow((*pooled)[:0], int(size))[:size]
	clear(table)
	*pooled = table
	kept := int32(0)
	for _, m := range members {
		slot := maphash.Bytes(nameSeed, m.Name) & (size - 1)
		for table[slot] != 0 && string(members[table[slot]-1].Name) != string(m.Name) {
			slot = (slot + 1) & (size - 1)
		}
		if table[slot] == 0 {
			kept++
			table[slot] = kept
		}
		members[table[slot]-1] = m
	}
	return members[:kept]
}

// Field is Find for a validated object whose members have not been listed.
func Field(object []byte, name string) (value []byte) {
	for i := skipBetween(object, 1); i < len(object)-1; {
		found, start := cutName(object, i)
		end := skipValue(object, start)
		if string(found) == name {
			value = object[start:end:end]
		}
		i = skipBetween(object, end)
	}
	return value
}

// cutName returns the name that starts at index i of a validated object, and where its value starts.
func cutName(src []byte, i int) (name []byte, next int) {
	end := plainWords(src, i+1)
	if src[end] == '"' {
		return src[i+1 : end], skipBetween(src, end+1)
	}
	end = skipString(src, i)
	name, err := new(Arena).Text(src[i:end])
	if err != nil { // half of a surrogate pair
		name = src[i+1 : end-1]
	}
	return name, skipBetween(src, end)
}

// WithoutRepeats applies Distinct at every depth of a validated object or array, for a library that
// has another rule. It returns the value itself if no name repeats.
func WithoutRepeats(value []byte) []byte {
	w := repeatWalker{src: value, items: make([]Member, 0, 32)}
	value, _, _ = w.walk(0)
	return value
}

type repeatWalker struct {
	src   []byte
	items []Member // of all the objects and arrays that are open
}

func (w *repeatWalker) walk(start int) (value []byte, end int, changed bool) {
	opening := w.src[start]
	if opening != '{' && opening != '[' {
		end = skipValue(w.src, start)
		return w.src[start:end], end, false
	}
	base, i := len(w.items), skipBetween(w.src, start+1)
	for w.src[i] != '}' && w.src[i] != ']' {
		var item Member
		var inner bool
		if opening == '{' {
			item.Name, i = cutName(w.src, i)
		}
		item.Value, i, inner = w.walk(i)
		w.items, i, changed = append(w.items, item), skipBetween(w.src, i), changed || inner
	}
	items := w.items[base:]
	w.items = w.items[:base]
	if opening == '{' {
		if distinct := Distinct(items); changed || len(distinct) < len(items) {
			return AppendObject(nil, distinct), i + 1, true
		}
	}
	if !changed {
		return w.src[start : i+1], i + 1, false
	}
	value = []byte{'['}
	for _, item := range items {
		value = append(Comma(value), item.Value...)
	}
	return append(value, ']'), i + 1, true
}

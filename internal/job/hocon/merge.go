package hocon

import (
	"slices"
	"strings"

	"kpipe/internal/job/setting"
)

func section(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}

func holdsPlugins(name string) bool {
	return slices.Contains([]string{"source", "transform", "sink"}, section(name))
}

// mergeRoot merges repeated blocks, except plugins: two Kafka blocks in sink are two sinks.
func mergeRoot(root *setting.Node) {
	for _, m := range root.Children {
		if holdsPlugins(m.Name) && section(m.Name) == m.Name {
			mergeWithin(m.Node)
		} else {
			merge(m.Node)
		}
	}
}

// merge joins each block to the next of its name. Of a block and another kind of value, the later
// is left. Other repeated values all stay, so that the earlier ones get their note.
func merge(n *setting.Node) {
	if n.Kind == setting.Object {
		previous, replaced := map[string]*setting.Node{}, map[*setting.Node]bool{}
		for _, m := range n.Children {
			if earlier := previous[m.Name]; earlier != nil && (earlier.Kind == setting.Object || m.Kind == setting.Object) {
				replaced[earlier] = true
				if earlier.Kind == m.Kind {
					m.Children = append(earlier.Children, m.Children...)
				}
			}
			previous[m.Name] = m.Node
		}
		n.Children = slices.DeleteFunc(n.Children, func(m setting.Member) bool { return replaced[m.Node] })
	}
	mergeWithin(n)
}

func mergeWithin(n *setting.Node) {
	for _, m := range n.Children {
		merge(m.Node)
	}
}

package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// FindMessage finds a type in files or their imports by its full name, its Java class name or an
// unambiguous end of its name. With no name, the files must have just one top-level type.
func FindMessage(name string, files ...protoreflect.FileDescriptor) (protoreflect.MessageDescriptor, error) {
	var top, matches []protoreflect.MessageDescriptor
	for _, file := range files {
		top = append(top, declared(file)...)
	}
	switch {
	case name != "":
	case len(top) == 0:
		return nil, errors.New("the schema declares no message type")
	case len(top) == 1:
		return top[0], nil
	default:
		return nil, fmt.Errorf("name one of the message types: %s", listNames(top))
	}
	name = strings.TrimPrefix(name, ".")
	for _, m := range allMessages(files) {
		if string(m.FullName()) == name {
			return m, nil
		}
		if strings.HasSuffix(string(m.FullName()), "."+name) || javaName(m) == name {
			matches = append(matches, m)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("no message type is named %q; there are: %s", name, listNames(top))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q could be any of: %s", name, listNames(matches))
}

func allMessages(files []protoreflect.FileDescriptor) (all []protoreflect.MessageDescriptor) {
	seen := map[protoreflect.FileDescriptor]bool{}
	for queue := slices.Clone(files); len(queue) > 0; queue = queue[1:] {
		if file := queue[0]; !seen[file] {
			seen[file] = true
			all = append(all, declared(file)...)
			for i := range file.Imports().Len() {
				queue = append(queue, file.Imports().Get(i).FileDescriptor)
			}
		}
	}
	for i := 0; i < len(all); i++ {
		all = append(all, declared(all[i])...)
	}
	return all
}

// javaName is how Firehose's settings name a type.
func javaName(m protoreflect.MessageDescriptor) string {
	file := m.ParentFile()
	options, _ := file.Options().(*descriptorpb.FileOptions)
	return options.GetJavaPackage() + "." + strings.TrimPrefix(string(m.FullName()), string(file.Package())+".")
}

func listNames(messages []protoreflect.MessageDescriptor) string {
	var names []string
	for _, m := range messages {
		names = append(names, string(m.FullName()))
	}
	if len(names) > 10 {
		names = append(names[:10], fmt.Sprintf("and %d more", len(names)-10))
	}
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

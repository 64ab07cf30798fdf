// Package jaas parses Java's login configuration. Its errors give a line and
// never quote the text, which holds passwords.
package jaas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Module is one login module with its options.
type Module struct {
	Class   string
	Options map[string]string
}

// Name is the class without its package, which vendors and shaded jars change.
func (m Module) Name() string { return m.Class[strings.LastIndex(m.Class, ".")+1:] }

// Parse returns the modules of the named entry, at least one. The text is a
// file of entries, or bare modules as in sasl.jaas.config.
func Parse(text, entry string) ([]Module, error) {
	tokens, err := scan(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens}
	if len(tokens) < 2 || tokens[1].kind != '{' {
		return p.modules(end)
	}
	var found []Module
	var names []string
	for p.peek().kind != end {
		name := p.next()
		if !name.isText() || !p.accept('{') {
			return nil, name.expected("an entry such as KafkaClient { ... };")
		}
		modules, err := p.modules('}')
		if err != nil {
			return nil, err
		}
		p.accept(';')
		if name.text == entry && found != nil {
			return nil, fmt.Errorf("line %d: a second %s entry", name.line, entry)
		} else if name.text == entry {
			found = modules
		}
		names = append(names, name.text)
	}
	if found == nil {
		return nil, fmt.Errorf("no %s entry, only %s", entry, strings.Join(names[:min(len(names), 10)], ", "))
	}
	return found, nil
}

type parser struct{ tokens []token } // the last token is the end

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(k kind) bool {
	if p.peek().kind != k {
		return false
	}
	p.next()
	return true
}

func (p *parser) modules(closer kind) ([]Module, error) {
	var modules []Module
	for len(modules) == 0 || !p.accept(closer) {
		if len(modules) > 0 && p.peek().kind == end {
			return nil, p.peek().expected("a closing }")
		}
		module, err := p.module(closer)
		if err != nil {
			return nil, err
		}
		modules = append(modules, module)
	}
	return modules, nil
}

// module accepts a missing semicolon at the very end, where it can mean only one thing.
func (p *parser) module(closer kind) (Module, error) {
	class := p.next()
	if class.kind == quoted && p.peek().kind == end {
		return Module{}, errors.New("the whole value is in quotes; remove the outer pair")
	}
	if class.kind != word {
		return Module{}, class.expected("the class of a login module")
	}
	if flag := p.next(); !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(flag.text)) {
		return Module{}, flag.expected("the class of a login module and then required, requisite, sufficient or optional")
	}
	module := Module{Class: class.text, Options: map[string]string{}}
	for !p.accept(';') && p.peek().kind != closer {
		name := p.next()
		if !name.isText() || !p.accept('=') {
			return Module{}, name.expected(`NAME="VALUE", or the ; that ends the module`)
		}
		value := p.next()
		if !value.isText() {
			return Module{}, value.expected("a value after =")
		}
		module.Options[name.text] = value.text
	}
	return module, nil
}

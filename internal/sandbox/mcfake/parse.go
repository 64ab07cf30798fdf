package mcfake

import (
	"slices"
	"strings"
)

// The hints that change what a statement may say.
const (
	hintTypes     = "odps.sql.type.system.odps2"
	hintDecimal   = "odps.sql.decimal.odps2"
	hintScale     = "odps.sql.decimal2.extended.scale.enable"
	hintJSON      = "odps.sql.type.json.enable"
	hintEvolution = "odps.schema.evolution.enable"
	hintNamespace = "odps.namespace.schema"
	hintSchema    = "odps.default.schema"
)

// parser reads one statement against the server's catalog, under its lock.
type parser struct {
	scanner
	server *Server
	hints  map[string]string
	owner  bool // the statement is the project owner's, with every feature on
}

func (p *parser) needTypeHint(hint, what string) {
	if !p.owner && p.hints[hint] != "true" && !p.server.is("types", "on") {
		p.fail(codeSemantic, "type %s is not enabled: set %s=true", what, hint)
	}
}

func (p *parser) needEvolution(what string) {
	if p.owner || p.server.is("evolution", "on") || p.server.is("evolution", "hint") && p.hints[hintEvolution] == "true" {
		return
	}
	p.fail(codeSemantic, "%s needs schema evolution, which is not enabled: the project must have %s=true", what, hintEvolution)
}

// tableName reads a name of one to three parts. What a.b means depends on a hint.
func (p *parser) tableName() tableName {
	parts := p.path()
	project, schema := strings.ToLower(p.server.opts.Project), p.hints[hintSchema]
	threeTier := p.hints[hintNamespace] == "true" || p.hints[hintNamespace] == "" && p.server.is("tiers", "three")
	if p.owner {
		threeTier = len(parts) == 3 || len(parts) == 2 && parts[0] != project
	}
	switch {
	case len(parts) == 1:
	case threeTier && p.server.is("tiers", "two"):
		p.fail(codeSemantic, "project %s has no schemas", project)
	case len(parts) == 2 && threeTier:
		schema = parts[0]
	case len(parts) > 3 || len(parts) == 3 && !threeTier:
		p.fail(codeSyntax, "Parse exception - %s has too many parts; a schema needs %s=true", strings.Join(parts, "."), hintNamespace)
	case parts[0] != project:
		p.fail(codeSemantic, "project %s does not exist", parts[0])
	case len(parts) == 3:
		schema = parts[1]
	}
	name := parts[len(parts)-1]
	if name < "a" || strings.ContainsFunc(name, isChinese) {
		p.fail(codeSemantic, "table name %s must start with a letter, and be ASCII", name)
	}
	return newTableName(schema, name)
}

func (p *parser) existingTable() *table {
	name := p.tableName()
	t := p.server.tables[name]
	if t == nil {
		p.fail(codeNoTable, "Table not found - table %s.%s cannot be resolved", p.server.opts.Project, name)
		return &table{}
	}
	return t
}

// column reads what follows a column's name.
func (p *parser) column(name string, depth int) column {
	return column{name: name, typ: p.dataType(depth), notNull: p.accept("NOT NULL"), comment: p.comment()}
}

func (p *parser) comment() string {
	if !p.accept("COMMENT") {
		return ""
	}
	text := p.literal()
	if len(text) > maxCommentBytes {
		p.fail(codeSemantic, "a comment is longer than %d bytes", maxCommentBytes)
	}
	return text
}

// dataType reads a type that lies inside depth others.
func (p *parser) dataType(depth int) *dataType {
	name := strings.ToLower(p.next.text)
	kind := slices.Index(typeNames, name)
	if depth > p.server.limits.Depth {
		p.fail(codeSemantic, "types are nested more than %d deep", p.server.limits.Depth)
	}
	if p.next.kind != tokenWord || kind < 0 {
		p.unexpected("a type")
		return &dataType{}
	}
	t := &dataType{kind: typeKind(kind)}
	switch t.kind {
	case kindTinyint, kindSmallint, kindInt, kindFloat, kindVarchar, kindChar, kindBinary, kindDate, kindTimestamp, kindTimestampNTZ:
		p.needTypeHint(hintTypes, name)
	case kindJSON:
		p.needTypeHint(hintJSON, name)
	}
	p.advance()
	if t.isComplex() {
		p.expect("<")
		p.typeArguments(t, depth+1)
		p.expect(">")
	} else {
		p.typeSize(t)
	}
	return t
}

func (p *parser) typeSize(t *dataType) {
	switch t.kind {
	case kindDecimal:
		t.size, t.scale = legacyPrecision, legacyScale
		if !p.accept("(") {
			return
		}
		p.needTypeHint(hintDecimal, "decimal(p,s)")
		widest := 38
		if p.owner { // no source names the hint that allows more
			widest = 76
		}
		t.size, t.scale = p.number("the precision", 1, widest), 0
		if p.accept(",") {
			t.scale = p.number("the scale", 0, t.size)
		}
		if t.scale > legacyScale {
			p.needTypeHint(hintScale, "decimal with a scale over 18")
		}
	case kindVector:
		p.expect("(")
		t.elem = &dataType{kind: kindFloat}
		if !p.accept("FLOAT") {
			p.expect("DOUBLE")
			t.elem.kind = kindDouble
		}
		p.expect(",")
		t.size = p.number("the dimension", 1, 65535)
	case kindVarchar:
		p.expect("(")
		t.size = p.number("the length", 1, 65535)
	case kindChar:
		p.expect("(")
		t.size = p.number("the length", 1, 255)
	default:
		return
	}
	p.expect(")")
}

func (p *parser) typeArguments(t *dataType, depth int) {
	switch t.kind {
	case kindArray:
		t.elem = p.dataType(depth)
	case kindMap:
		t.key = p.dataType(depth)
		if t.key.isComplex() || t.key.kind == kindJSON {
			p.fail(codeSemantic, "a map's key cannot be %s", typeNames[t.key.kind])
		}
		p.expect(",")
		t.elem = p.dataType(depth)
	default:
		p.list(func() {
			name := p.name()
			p.expect(":")
			t.fields = p.appendColumn(t.fields, column{name: name, typ: p.dataType(depth), comment: p.comment()})
		})
	}
}

// appendColumn never writes to the array under columns, which blocks may share.
func (p *parser) appendColumn(columns []column, c column) []column {
	if indexOf(columns, c.name) >= 0 {
		p.fail(codeSemantic, "column %s is repeated; names ignore case", c.name)
	}
	if len(columns) >= p.server.limits.Columns {
		p.fail(codeSemantic, "more than %d columns", p.server.limits.Columns)
	}
	return append(slices.Clip(columns), c)
}

package mcsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/app"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A target keeps the table, and the workers' plan for it, in step with the
// rows. The sink calls it under its lock; workers only load the plan.
type target struct {
	*config
	env    *app.Env
	client *mc.Client
	plan   atomic.Pointer[plan]

	opened bool
	table  *mc.Table                               // nil until it exists
	types  map[protoreflect.MessageDescriptor]bool // those that the table has been fitted to

	lookedUp map[string]time.Time // when each gap last caused a refresh
}

// open reads the table and makes the changes that need no rows, if that is still to do.
func (t *target) open(ctx context.Context) (err error) {
	if t.opened {
		return nil
	}
	t.opened = true
	t.table, err = t.client.Describe(ctx)
	if missing := errors.Is(err, mc.ErrNoTable); missing && !t.create {
		return fmt.Errorf("%w; --create creates it", err)
	} else if err != nil && !missing {
		return err
	}
	if t.protobuf != nil && t.protobuf.messages.Descriptor() != nil {
		return t.follow(ctx, nil, t.protobuf.messages.Descriptor())
	}
	if t.table == nil && (t.protobuf != nil || len(t.declared) == 0) {
		return nil
	}
	return t.follow(ctx, nil)
}

// fit makes the changes that some rows call for.
func (t *target) fit(ctx context.Context, rows []deferredRow) error {
	var inferred []mc.Field
	if t.table == nil {
		inferred = t.infer(rows, nil)
	} else if t.evolve {
		inferred = t.infer(rows, t.table.Columns)
	}
	types, err := t.newTypes(rows)
	if err != nil {
		return err
	}
	if len(types) > 0 || len(inferred) > 0 && (t.table != nil || t.protobuf == nil) {
		if err := t.follow(ctx, inferred, types...); err != nil {
			return err
		}
	}
	return t.refreshForGaps(ctx, rows)
}

// whyNoTable says what is wrong with a row from which no table could be made.
func (t *target) whyNoTable(row *stream.Row) error {
	_, err := t.jsonColumns(row, new([]stream.Member))
	if err == nil && t.protobuf != nil {
		_, _, err = t.protobuf.resolve(row, new(stream.Arena))
	}
	if err == nil {
		err = errors.New("no field has a name and a value to make a column from; declare the table with --column")
	}
	return err
}

// follow creates or grows the table for the inferred columns and the message
// types, as far as the flags allow, and gives the workers a plan for the result.
func (t *target) follow(ctx context.Context, inferred []mc.Field, types ...protoreflect.MessageDescriptor) error {
	want, err := t.wantedColumns(inferred, types)
	if err != nil {
		return stream.Usage.Wrap(err)
	}
	statements, table, err := t.design(want)
	if err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	if t.plan.Load() != nil && len(statements)+len(types) == 0 {
		return nil
	}
	// Plan first, so that a table is never changed for a load that cannot go on.
	p, err := t.planFor(table, types)
	if err != nil {
		return err
	}
	if err := t.execute(ctx, statements, table, t.table != nil || len(inferred) > 0); err != nil {
		return err
	}
	if len(statements) > 0 && !t.dryRun {
		// Another writer may have got there first, with other types or in another order.
		return t.reread(ctx, types...)
	}
	t.adopt(p)
	return nil
}

// reread plans for the table as it is now.
func (t *target) reread(ctx context.Context, types ...protoreflect.MessageDescriptor) error {
	table, err := t.client.Describe(ctx)
	if err != nil {
		return err
	}
	if t.table != nil && !mc.Extends(table.Columns, t.table.Columns) {
		return fmt.Errorf("columns of table %s were dropped, moved or retyped during the load", t.name)
	}
	if t.plan.Load() != nil && len(types) == 0 && mc.Extends(t.table.Columns, table.Columns) {
		return nil
	}
	p, err := t.planFor(table, types)
	if err == nil {
		t.adopt(p)
	}
	return err
}

func (t *target) adopt(p *plan) {
	t.table, t.types = p.table, p.messages
	t.plan.Store(p)
}

// wantedColumns lists the metadata, the messages' fields and the other columns. A declared type wins.
func (t *target) wantedColumns(inferred []mc.Field, types []protoreflect.MessageDescriptor) ([][]mc.Field, error) {
	metadata := t.metadataFields()
	groups := [][]mc.Field{metadata}
	for _, descriptor := range types {
		fields, err := t.protoColumns(descriptor)
		if err != nil {
			return nil, err
		}
		for i, f := range fields {
			if mc.FieldIndex(metadata, f.Name) >= 0 {
				return nil, fmt.Errorf("field %s of %s has the name of a metadata column; see --metadata-namespace", f.Name, descriptor.FullName())
			}
			if d := mc.FieldIndex(t.declared, f.Name); d >= 0 {
				fields[i].Type = t.declared[d].Type
			}
		}
		groups = append(groups, fields)
	}
	var stamps []mc.Field
	for _, field := range t.partitionBy {
		if isTimeAttribute(field) {
			stamps = append(stamps, mc.Field{Name: columnName(field), Type: t.timestampType})
		}
	}
	return append(groups, t.declared, inferred, stamps), nil
}

// design returns the statements that the wanted columns call for, and the table that they would make.
func (t *target) design(want [][]mc.Field) (statements []string, table *mc.Table, err error) {
	if t.table != nil && !t.evolve {
		return nil, t.table, nil
	}
	var columns []mc.Field
	for _, group := range want {
		columns = mc.Merge(columns, group)
	}
	if t.table == nil {
		if table, err = t.newTable(columns); err != nil {
			return nil, nil, stream.Usage.Wrap(err)
		}
		statement, err := mc.CreateTable(t.name, table, t.tableOptions)
		return []string{statement}, table, stream.Usage.Wrap(err)
	}
	columns = slices.DeleteFunc(columns, func(f mc.Field) bool {
		isKey := slices.ContainsFunc(t.table.PartitionKeys, func(key mc.PartitionKey) bool { return sameColumn(key.Name, f.Name) })
		return isKey || !f.Type.Kind.IsTime() && slices.ContainsFunc(t.partitionBy, func(field string) bool { return sameColumn(field, f.Name) })
	})
	if statements, columns, err = mc.Grow(t.name, t.table.Columns, columns); len(statements) == 0 {
		return nil, t.table, err
	}
	return statements, &mc.Table{Columns: columns, PartitionKeys: t.table.PartitionKeys}, err
}

// newTable adds the partition columns that the flags ask for. A field that is
// a partition value leaves the columns, while a time stays and is cut.
func (t *target) newTable(columns []mc.Field) (*mc.Table, error) {
	text := &mc.Type{Kind: mc.String}
	var keys []mc.PartitionKey
	take := func(i int) *mc.Type {
		defer func() { columns = slices.Delete(columns, i, i+1) }()
		return columns[i].Type
	}
	for _, field := range t.partitionBy {
		key := mc.PartitionKey{Field: mc.Field{Name: cmp.Or(t.partitionColumn, columnName(field)), Type: text}}
		i := findColumn(columns, field)
		_, isAttribute := stream.AttributeNamed([]byte(field))
		switch {
		case i >= 0 && columns[i].Type.Kind.IsTime():
			key.Name, key.Source, key.Unit = cmp.Or(t.partitionColumn, defaultTimeKey), columns[i].Name, t.unit()
		case t.cutsAnyKey():
			key.Name = cmp.Or(t.partitionColumn, defaultTimeKey)
		case i >= 0 && mc.FieldIndex(t.metadataFields(), field) < 0:
			key.Type = take(i)
		case i < 0 && !isAttribute && (t.protobuf != nil || len(t.declared) == 0):
			return nil, fmt.Errorf("--partition-by names %s, and the rows have no such field", field)
		}
		keys = append(keys, key)
	}
	var fixed []mc.PartitionKey
	for _, spec := range t.partitions[:min(1, len(t.partitions))] {
		for _, item := range spec {
			key := mc.PartitionKey{Field: mc.Field{Name: item.column, Type: text}}
			if k := slices.IndexFunc(keys, func(k mc.PartitionKey) bool { return sameColumn(k.Name, key.Name) }); k >= 0 {
				key, keys = keys[k], slices.Delete(keys, k, k+1)
			} else if i := mc.FieldIndex(columns, key.Name); i >= 0 {
				key.Type = take(i)
			}
			fixed = append(fixed, key)
		}
	}
	keys = append(fixed, keys...)
	for i, key := range keys {
		if k := key.Type.Kind; !k.IsInteger() && !k.IsText() {
			return nil, fmt.Errorf("%s is %s, and a partition needs text, an integer or a time", key.Name, key.Type)
		}
		if len(keys) > 1 { // the service generates a partition value only for a single level
			keys[i].Source, keys[i].Unit = "", ""
		}
	}
	return &mc.Table{Columns: columns, PartitionKeys: keys}, nil
}

func (t *target) planFor(table *mc.Table, types []protoreflect.MessageDescriptor) (*plan, error) {
	p, err := newPlan(t.config, table)
	if err != nil {
		return nil, stream.Usage.Errorf("table %s: %w", t.name, err)
	}
	p.messages = map[protoreflect.MessageDescriptor]bool{}
	if len(types) == 0 || t.protobuf.messages.Descriptor() == nil {
		maps.Copy(p.messages, t.types)
	}
	e := newEncoder(t.config, p)
	for _, descriptor := range types {
		if _, err := e.bind(descriptor, e.root, false); err != nil {
			return nil, fmt.Errorf("table %s cannot follow message %s: %w", t.name, descriptor.FullName(), err)
		}
		p.messages[descriptor] = true
	}
	return p, nil
}

// execute runs statements, and shows those that the user has not spelled out.
func (t *target) execute(ctx context.Context, statements []string, result *mc.Table, show bool) error {
	for _, statement := range statements {
		if t.dryRun {
			if _, err := fmt.Fprintln(t.env.Stdout, statement); err != nil {
				return err
			}
			continue
		}
		if show {
			t.env.Notef("%s", statement)
		}
		if err := t.client.Execute(ctx, statement, result.Columns); err != nil {
			return fmt.Errorf("changing table %s: %w; the statement was: %.2000s", t.name, err, statement)
		}
	}
	return nil
}

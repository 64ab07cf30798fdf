package main

import (
	"fmt"
	"strings"

	"kpipe/internal/app"
)

const exitCodes = "0 the whole job was done; 1 it failed; 2 wrong flags or configuration; 3 too many dirty records; " +
	"4 incomplete; 141 stdout was closed."

func reference(p app.Program) string {
	var b strings.Builder
	b.WriteString("<!-- Generated from the program's flags by `make docs`. -->\n")
	referenceSection(&b, p)
	return b.String()
}

func referenceSection(b *strings.Builder, p app.Program, parents ...string) {
	heading := strings.Repeat("#", len(parents)+1)
	cell := strings.NewReplacer(`\`, `\\`, "|", `\|`, "_", `\_`, "*", `\*`, "<", `\<`, "$", `\$`)
	fmt.Fprintf(b, "\n%s %s\n\n%s%s.\n\n```text\n%s\n", heading, strings.Join(append(parents, p.Name), " "),
		strings.ToUpper(p.Summary[:1]), p.Summary[1:], p.Synopsis(parents...))
	if p.Description != "" {
		fmt.Fprintf(b, "\n%s\n", p.Description)
	}
	b.WriteString("```\n")
	if p.Examples != "" {
		fmt.Fprintf(b, "\n```shell\n%s\n```\n", p.Examples)
	}
	for _, group := range p.FlagGroups() {
		fmt.Fprintf(b, "\n%s# %s\n\n| Flag | Meaning |\n|---|---|\n", heading, group.Title)
		for _, f := range group.Flags {
			fmt.Fprintf(b, "| `%s` | %s |\n", strings.ReplaceAll(f.Synopsis(), "|", `\|`), cell.Replace(f.Text))
		}
	}
	for _, c := range p.Commands {
		referenceSection(b, c, p.Name)
	}
}

// roff keeps text as text: \& stops a leading dot or quote from being a request.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n", "\n\\&").Replace(text)
}

func manPage(p app.Program) string {
	var b strings.Builder
	fmt.Fprintf(&b, ".TH %s 1 \"\" kpipe \"User Commands\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n",
		strings.ToUpper(p.Name), p.Name, p.Summary, roff(p.Synopsis()))
	manSections(&b, p, ".SH")
	for _, c := range p.Commands {
		fmt.Fprintf(&b, ".SH \"%s %s\"\n%s\n.PP\n%s\n", strings.ToUpper(p.Name), strings.ToUpper(c.Name), roff(c.Synopsis(p.Name)), roff(c.Summary))
		manSections(&b, c, ".SS")
	}
	var others []string
	for _, other := range programs() {
		if other.Name != p.Name {
			others = append(others, `\fB`+other.Name+`\fR(1)`)
		}
	}
	fmt.Fprintf(&b, ".SH EXIT STATUS\n%s\n.SH SEE ALSO\n%s\n", exitCodes, strings.Join(others, ", "))
	return b.String()
}

func manSections(b *strings.Builder, p app.Program, heading string) {
	if p.Description != "" {
		b.WriteString(heading + " DESCRIPTION\n")
		for paragraph := range strings.SplitSeq(p.Description, "\n\n") {
			fmt.Fprintf(b, ".PP\n%s\n", roff(paragraph))
		}
	}
	for _, group := range p.FlagGroups() {
		fmt.Fprintf(b, "%s \"%s\"\n", heading, strings.ToUpper(group.Title))
		for _, f := range group.Flags {
			fmt.Fprintf(b, ".TP\n\\fB%s\\fR\n%s\n", roff(f.Synopsis()), roff(f.Text))
		}
	}
	if p.Examples != "" {
		fmt.Fprintf(b, "%s EXAMPLES\n.nf\n%s\n.fi\n", heading, roff(p.Examples))
	}
}

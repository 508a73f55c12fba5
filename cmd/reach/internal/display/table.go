package display

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const columnGap = "  "

// Row is one line of a table.
type Row []string

// Table aligns cells by their width on screen, so that Chinese text lines up too.
// A column that is empty below its heading is left out.
func (p *Printer) Table(heading Row, rows []Row) {
	all := append([]Row{heading}, rows...)
	lines := make([]string, len(all))
	for column := range heading {
		if len(rows) > 0 && !slices.ContainsFunc(rows, func(row Row) bool { return row[column] != "" }) {
			continue
		}
		addColumn(lines, all, column)
	}
	p.lines(lines)
}

// Fields writes pairs of a name and a value. It skips a pair whose value is empty.
func (p *Printer) Fields(pairs ...Row) {
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair Row) bool { return pair[1] == "" })
	lines := make([]string, len(pairs))
	addColumn(lines, pairs, 0)
	addColumn(lines, pairs, 1)
	p.lines(lines)
}

func addColumn(lines []string, rows []Row, column int) {
	width := 0
	for _, row := range rows {
		width = max(width, runewidth.StringWidth(oneLine(row[column])))
	}
	for i, row := range rows {
		lines[i] += runewidth.FillRight(oneLine(row[column]), width) + columnGap
	}
}

func (p *Printer) lines(lines []string) {
	for _, line := range lines {
		p.write(strings.TrimRight(line, " ") + "\n")
	}
}

// Clip shortens text to a width on screen.
func Clip(text string, width int) string {
	return runewidth.Truncate(oneLine(text), width, "…")
}

package main

import (
	"math"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func teachCommand(a *app) *cobra.Command {
	var file string
	var change changeFlags
	cmd := &cobra.Command{
		Use:   "teach INTENT [PHRASE...]",
		Short: "Add examples to an intent",
		Long: `Add phrases to an intent's examples, as a new version of the config. The intent
is created if need be, and a phrase that another intent has is moved.
"reach rollback" undoes it. "reach apply" replaces the whole config, so keep
your file up to date with "reach config".`,
		Example: `  reach teach refunds "give me my money back" "退钱"
  reach teach refunds --file phrases.txt --dry-run`,
		Args: arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			phrases, err := a.phrasesToTeach(args[1:], file)
			if err != nil {
				return err
			}
			applied, err := a.client().AddExamples(cmd.Context(), args[0], phrases, change.options()...)
			return a.showChange(applied, err, change.dryRun)
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "read phrases from `FILE`, one to a line; - for standard input")
	change.addAll(cmd)
	return cmd
}

// phrasesToTeach joins the phrases of the command line with those of a file, if one is named.
func (a *app) phrasesToTeach(arguments []string, file string) ([]string, error) {
	if looksUnquoted(arguments) {
		a.notes.Linef("Each of these %d words is an example of its own. Put quotes around a phrase.", len(arguments))
	}
	if file == "" {
		if len(arguments) == 0 {
			return nil, usagef("there is nothing to teach: give phrases after the intent, or --file")
		}
		return arguments, nil
	}
	text, err := readInput(file, a.stdin, protocol.MaxEnvelopeBytes)
	endsLine := func(r rune) bool { return r == '\n' || r == '\r' }
	return append(arguments, strings.FieldsFunc(string(text), endsLine)...), err
}

// looksUnquoted reports whether arguments may be the words of one sentence, which the shell has split.
func looksUnquoted(arguments []string) bool {
	oneWordToALine := regexp.MustCompile(`^[[:graph:]]+(\n[[:graph:]]+)+$`)
	return oneWordToALine.MatchString(strings.Join(arguments, "\n"))
}

package compat

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommandLine(t *testing.T) {
	s := surface{}
	s.describeCommand(t, nil)
	checkSurface(t, "cli.txt", s)
}

// These read the help that cobra writes.
var (
	aliasesLine = regexp.MustCompile(`(?m)^Aliases:\n +(.+)$`)
	usageLine   = regexp.MustCompile(`(?m)^Usage:\n +(.+)$`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  +(.*)$`)
	flagDefault = regexp.MustCompile(`\(default ("[^"]*"|[\w.]+)\)$`)
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	// examples are left out, because their lines can look like those of commands.
	examples = regexp.MustCompile(`(?m)^Examples:\n(.+\n)+`)
)

// describeCommand describes a command and those below it, from their help.
func (s surface) describeCommand(t *testing.T, words []string) {
	command := exec.Command(reachBinary(t), slices.Concat(words, []string{"--help"})...)
	command.Env = []string{}
	output, err := command.Output()
	require.NoError(t, err)
	usage := usageLine.FindSubmatchIndex(output)
	require.NotNil(t, usage, "%s", output)
	help := examples.ReplaceAllString(string(output[usage[0]:]), "")

	subject := strings.Join(slices.Concat([]string{"reach"}, words), " ")
	s.offer(subject, "command")
	s.describeArguments(subject, strings.TrimPrefix(usageLine.FindStringSubmatch(help)[1], subject))
	if aliases := aliasesLine.FindStringSubmatch(help); aliases != nil {
		for _, alias := range strings.Split(aliases[1], ", ")[1:] {
			s.offer(subject, "alias %s", alias)
		}
	}
	s.describeFlags(subject, help)
	for _, match := range commandLine.FindAllStringSubmatch(help, -1) {
		s.describeCommand(t, slices.Concat(words, match[1:]))
	}
}

// describeArguments reads a usage such as "NAME [FILE] [flags]". The names in it are free to change.
func (s surface) describeArguments(subject, usage string) {
	isArgument := regexp.MustCompile(`^\[?[A-Z]`)
	count := 0
	for word := range strings.FieldsSeq(usage) {
		if !isArgument.MatchString(word) {
			continue
		}
		count++
		s.offer(subject, "argument %d", count)
		if strings.Contains(word, "...") {
			s.offer(subject, "more arguments")
		}
		if !strings.HasPrefix(word, "[") {
			s.demand(subject, "argument %d", count)
		}
	}
}

func (s surface) describeFlags(subject, help string) {
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short := match[1]
		name := match[2]
		takesValue := match[3] != ""
		if takesValue {
			s.offer(subject, "%s with a value", name)
		} else {
			s.offer(subject, "%s", name)
		}
		if short != "" {
			s.offer(subject, "%s for %s", short, name)
		}
		if value := flagDefault.FindStringSubmatch(match[4]); value != nil {
			s.offer(subject, "%s defaults to %s", name, value[1])
		}
	}
}

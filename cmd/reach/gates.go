package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A gate is a flag that makes a command fail a build. Its verdict goes to stderr, so that --json stays one document.

// accuracyGate is the flag --min-accuracy.
type accuracyGate struct {
	set   bool
	least float64
}

func (g *accuracyGate) Type() string { return "SHARE" }

func (g *accuracyGate) String() string {
	if !g.set {
		return ""
	}
	return fmt.Sprintf("%.6g%%", 100*g.least)
}

// Set reads 0.9, 90 and 90% alike. A bare 1 is all.
func (g *accuracyGate) Set(text string) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	least, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent || least > 1 {
		least /= 100
	}
	inRange := 0 <= least && least <= 1 // false for NaN
	if err != nil || !inRange {
		return errors.New("give a share such as 0.9, or a percentage such as 90%")
	}
	g.set, g.least = true, least
	return nil
}

// judge holds an evaluation to the gate. What has an unknown label counts against it: otherwise an intent that was
// deleted by mistake would raise the accuracy.
func (g *accuracyGate) judge(notes *display.Printer, correct, scored, unknown int) error {
	const roundingError = 1e-12
	total := scored + unknown
	switch {
	case !g.set:
		return nil
	case total == 0:
		return errors.New("--min-accuracy has nothing to measure: no text with an intent reached the classifier")
	}
	accuracy := float64(correct) / float64(total)
	result := fmt.Sprintf("%s (%d of %d)", display.Percent(accuracy), correct, total)
	if unknown > 0 {
		result += fmt.Sprintf(", with the %d whose label the router does not know counted as wrong,", unknown)
	}
	if accuracy+roundingError < g.least {
		return fmt.Errorf("the accuracy of %s is below --min-accuracy %s", result, g)
	}
	notes.Linef("The accuracy of %s reaches --min-accuracy %s.", result, g)
	return nil
}

// judgeMoves holds a dry run's replay to --max-moved.
func judgeMoves(notes *display.Printer, replay *protocol.Replay, most uint) error {
	if replay == nil || replay.Replayed == 0 {
		notes.Linef("Warning: --max-moved checked nothing, because the router has no recent requests to replay.")
		return nil
	}
	moved := fmt.Sprintf("%d of %s would move", len(replay.Changed), display.Count(replay.Replayed, "recent request"))
	if uint(len(replay.Changed)) > most {
		return fmt.Errorf("%s, which is more than --max-moved %d", moved, most)
	}
	notes.Linef("%s, which is within --max-moved %d.", moved, most)
	return nil
}

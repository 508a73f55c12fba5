package sharedctx

import "github.com/tidwall/gjson"

// appendHistory appends the entries of proposed that are new. An agent may send only its new entries, or it may first
// repeat (echo) the history that it was given, in whole or just the newest part. Entries have no ids, so an echo is
// recognised by comparing values.
func appendHistory(history, proposed []gjson.Result) []gjson.Result {
	if len(proposed) == 0 {
		return history
	}
	ids := map[string]int{}
	stored, offered := numberEntries(history, ids), numberEntries(proposed, ids)
	if isSubsequence(offered, stored) && offered[len(offered)-1] == stored[len(stored)-1] {
		return history // The proposal is only an echo, or it was merged before.
	}
	length, end := findEcho(stored, offered)
	if length > 0 && isSubsequence(offered[length:], stored[end:]) {
		return history
	}
	return append(history, proposed[length:]...)
}

// numberEntries gives each entry a number, which is the same for equal entries.
func numberEntries(entries []gjson.Result, ids map[string]int) []int {
	numbers := make([]int, len(entries))
	for i, entry := range entries {
		text := canonical(entry)
		if ids[text] == 0 {
			ids[text] = len(ids) + 1
		}
		numbers[i] = ids[text]
	}
	return numbers
}

// findEcho returns how many of the first offered entries repeat a run of stored, and where that run ends. The run is
// at the end of stored, unless other agents (as in a fan-out) have appended since. A single entry that matches in the
// middle does not count as an echo, because people do say "yes" twice.
func findEcho(stored, offered []int) (length, end int) {
	// Knuth-Morris-Pratt keeps this linear on a long history of equal entries.
	border := make([]int, len(offered)+1)
	advance := func(matched, id int) int {
		for matched > 0 && (matched == len(offered) || offered[matched] != id) {
			matched = border[matched]
		}
		if offered[matched] == id {
			matched++
		}
		return matched
	}
	for i := 1; i < len(offered); i++ {
		border[i+1] = advance(border[i], offered[i])
	}
	matched := 0
	for i, id := range stored {
		matched = advance(matched, id)
		if matched > length && (matched > 1 || i == 0) {
			length, end = matched, i+1
		}
	}
	if matched > 0 {
		return matched, len(stored)
	}
	return length, end
}

func isSubsequence(part, whole []int) bool {
	for _, id := range whole {
		if len(part) > 0 && part[0] == id {
			part = part[1:]
		}
	}
	return len(part) == 0
}

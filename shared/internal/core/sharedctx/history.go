package sharedctx

import "github.com/tidwall/gjson"

// appendHistory adds what is new in proposed. An agent may send only its new entries, or echo what
// it was shown before them: all of history, or its newest part. Entries have no ids, so the echo
// is recognised by value.
func appendHistory(history, proposed []gjson.Result) []gjson.Result {
	if len(proposed) == 0 {
		return history
	}
	ids := map[string]int{}
	have, offered := identify(history, ids), identify(proposed, ids)
	if isSubsequence(offered, have) && offered[len(offered)-1] == have[len(have)-1] {
		return history // a bare echo, or a proposal that was merged before
	}
	length, end := findEcho(have, offered)
	if length > 0 && isSubsequence(offered[length:], have[end:]) {
		return history
	}
	return append(history, proposed[length:]...)
}

// identify numbers entries so that equal ones have the same number.
func identify(entries []gjson.Result, ids map[string]int) []int {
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

// findEcho returns how many of the first offered entries repeat a run of have, and where that run
// ends. The run is at the end of have unless others, such as the agents of a fan-out, have appended
// since. A lone entry from the middle is no echo: people do say "yes" twice.
func findEcho(have, offered []int) (length, end int) {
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
	for i, id := range have {
		matched = advance(matched, id)
		if matched > length && (matched > 1 || i == 0) {
			length, end = matched, i+1
		}
	}
	if matched > 0 {
		return matched, len(have)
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

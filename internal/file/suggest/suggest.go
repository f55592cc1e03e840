// Package suggest finds the known word that a mistyped one was meant to be,
// for the "did you mean" of error messages.
package suggest

import "strings"

// Closest returns the known word that is nearest to word, ignoring case, and
// whether it is near enough to be worth suggesting. Of equals, the first wins.
func Closest(word string, known []string) (string, bool) {
	typed := strings.ToLower(word)
	best, least := "", min(len(typed)/3, 5)+1
	for _, candidate := range known {
		if gap := len(candidate) - len(typed); gap >= least || -gap >= least {
			continue
		}
		if d := distance(typed, strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	if best != "" {
		return best, true
	}
	return onlyOneContaining(typed, known)
}

// onlyOneContaining catches a shortened name, such as NodeTaints.
func onlyOneContaining(typed string, known []string) (string, bool) {
	const shortest = 5
	found := ""
	for _, candidate := range known {
		if len(typed) >= shortest && strings.Contains(strings.ToLower(candidate), typed) {
			if found != "" {
				return "", false
			}
			found = candidate
		}
	}
	return found, found != ""
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// Hint returns ` (did you mean "x"?)` for the closest known word, or "".
func Hint(word string, known []string) string {
	if closest, ok := Closest(word, known); ok {
		return ` (did you mean "` + closest + `"?)`
	}
	return ""
}

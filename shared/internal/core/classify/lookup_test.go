package classify

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTheDirectoryFindsWhatASearchDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		features := rapid.SliceOfDistinct(rapid.Uint32(), rapid.ID).Draw(t, "features")
		slices.Sort(features)
		d := newDirectory(features)
		for _, feature := range slices.Concat(features, rapid.SliceOf(rapid.Uint32()).Draw(t, "others")) {
			want, has := slices.BinarySearch(features, feature)
			got, found := d.find(feature)
			require.Equal(t, has, found)
			require.True(t, !found || got == want)
		}
	})
}

func TestTermsComeInOrderWithTheirHighestWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var terms, want []term
		highest := map[uint32]float32{}
		for i, feature := range rapid.SliceOfN(rapid.Uint32(), 1, 3*usualTerms).Draw(t, "features") {
			terms = append(terms, term{feature, float32(i % 7)})
			highest[feature] = max(highest[feature], float32(i%7))
		}
		for _, feature := range slices.Sorted(maps.Keys(highest)) {
			want = append(want, term{feature, highest[feature]})
		}
		sortByFeature(terms)
		require.Equal(t, want, keepHeaviest(terms))
	})
}

func TestEveryRefusalHasASignOfItsForm(t *testing.T) {
	for _, f := range slices.Concat(grammar().english, grammar().chinese) {
		matching := rapid.StringMatching(strings.ReplaceAll(f.pattern.String(), `\b`, ""))
		rapid.Check(t, func(t *rapid.T) {
			clause := matching.Draw(t, "clause")
			require.True(t, containsAny(clause, f.signs), "%s matches %q", f.pattern, clause)
		})
	}
}

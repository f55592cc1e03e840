package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func planned(t testing.TB, c *frameworktest.Cluster) report.Explainer {
	t.Helper()
	planner := frameworktest.Planner(t, plugins.Builtin(), reporttest.Policy)
	view := cluster.NewView(&c.Snapshot)
	plan := report.NewPlan(view, c.Plan(t, planner).Plan)
	if err := plan.Seal(planner.Policy()); err != nil {
		t.Fatal(err)
	}
	return report.Explainer{Planner: planner, View: view, Plan: plan}
}

// stuck has a hot node of which no VM can leave: five have opted out, and three cannot migrate.
func stuck(nodes int) *frameworktest.Cluster {
	c := reporttest.Cluster(nodes)
	for _, pod := range c.Pods[:5] {
		pod.Annotations["descheduler.alpha.kubernetes.io/evict"] = "false"
	}
	return c
}

func printed(t testing.TB, x report.Explainer, terminal report.Terminal, subjects ...report.Subject) string {
	t.Helper()
	var out strings.Builder
	if len(subjects) == 0 {
		if err := x.Plan.Print(&out, terminal); err != nil {
			t.Fatal(err)
		}
	}
	for _, subject := range subjects {
		explanation, err := x.Explain(t.Context(), subject)
		if err == nil {
			err = explanation.Print(&out, terminal)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func vm(name string) report.Subject {
	return report.Subject{Kind: report.VMKind, Namespace: "default", Name: name}
}

func node(name string) report.Subject { return report.Subject{Kind: report.NodeKind, Name: name} }

func TestANodeThatStaysHotHasItsBlockersCounted(t *testing.T) {
	var got []string
	for _, n := range planned(t, stuck(3)).Plan.Nodes {
		for _, b := range n.Blockers {
			got = append(got, fmt.Sprint(n.Name, " ", b.Code, " ", b.Count))
		}
	}
	if diff := cmp.Diff([]string{"node-1 OptedOut 5", "node-1 NotMigratable 3"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestANodeThatEndsAHairOverItsBoundIsHotInTheHeadlineToo(t *testing.T) {
	plan := report.NewPlan(cluster.NewView(&frameworktest.NewCluster("a").Snapshot), &framework.Plan{
		Moves: []framework.PlannedMove{{}},
		Nodes: []framework.Assessment{{
			Node: "a", Class: cluster.Hot, Scores: []framework.Score{{Now: 60, Predicted: 50.001, High: 50}},
			Reasons: []cluster.Reason{cluster.Because("NoColdNode", "no node is cold")},
		}},
	})
	text := printed(t, report.Explainer{Plan: plan}, report.Terminal{Width: 120})
	if !strings.Contains(text, "leaving 1 hot") || !strings.Contains(text, "Still hot: a") {
		t.Error(text)
	}
}

func TestNoLineIsWiderThanTheTerminal(t *testing.T) {
	c := reporttest.Poison(reporttest.Cluster(30))
	c.AddNode(strings.Repeat("long-name.", 12))
	x := planned(t, c)
	x.Plan.Moves[0].Name = strings.Repeat("long-name-", 20) + "end"
	for width := 40; width <= 200; width += 8 {
		terminal := report.Terminal{Width: width, All: true}
		text := printed(t, x, terminal) + printed(t, x, terminal, vm("vm-1-6"), node("node-1"))
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line)-1 > width {
				t.Fatalf("wider than %d: %s", width, line)
			}
		}
		if !strings.Contains(text, "-end ") {
			t.Errorf("at %d columns, a long name lost its end", width)
		}
	}
}

func TestAThousandNodesFitAFewScreensUnlessAllAreAskedFor(t *testing.T) {
	x := planned(t, reporttest.Cluster(1000))
	short := printed(t, x, report.Terminal{Width: 120})
	if lines := strings.Count(short, "\n"); lines > 80 || !strings.Contains(short, "and 980 more nodes") || !regexp.MustCompile(`LOAD\nnode-\d+ +hot`).MatchString(short) {
		t.Errorf("%d lines:\n%s", lines, short)
	}
	if lines := strings.Count(printed(t, x, report.Terminal{Width: 120}, vm("vm-1-1")), "\n"); lines > 50 {
		t.Errorf("an explanation takes %d lines", lines)
	}
	if listed := len(regexp.MustCompile(`(?m)^node-\d+ `).FindAllString(printed(t, x, report.Terminal{All: true}), -1)); listed != 1000 {
		t.Errorf("%d nodes are listed", listed)
	}
}

func TestColourAddsNothingButColour(t *testing.T) {
	x := planned(t, stuck(3))
	plain, coloured := printed(t, x, report.Terminal{Width: 80}), printed(t, x, report.Terminal{Width: 80, Colour: true})
	if stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, ""); stripped != plain || coloured == plain {
		t.Errorf("plain:\n%s\ncoloured:\n%s", plain, coloured)
	}
}

func obeyed(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }

func TestEscapesFromTheClusterStayText(t *testing.T) {
	x := planned(t, reporttest.Poison(stuck(3)))
	for _, text := range []string{printed(t, x, report.Terminal{}), printed(t, x, report.Terminal{}, vm("vm-1-6")), printed(t, x, report.Terminal{}, node("node-3"))} {
		if strings.ContainsFunc(text, obeyed) || !strings.Contains(text, `\x1b[2J\u009b31m\u202e`) {
			t.Errorf("%q", text)
		}
	}
}

func TestAnyTextIsSafeInEveryFormatAndComesBackFromJSONAndYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "x" + rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{reporttest.Hostile, "\u202e", "a\n\u2066b\n"})).Draw(t, "text")
		var inJSON, inYAML bytes.Buffer
		var fromJSON, fromYAML []string
		for _, err := range []error{report.WriteJSON(&inJSON, []string{text}), report.WriteYAML(&inYAML, []string{text})} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if strings.ContainsFunc(report.Safe(text)+inJSON.String()+inYAML.String(), obeyed) {
			t.Fatalf("%q %q %q", report.Safe(text), &inJSON, &inYAML)
		}
		if json.Unmarshal(inJSON.Bytes(), &fromJSON) != nil || yaml.Unmarshal(inYAML.Bytes(), &fromYAML) != nil || fromJSON[0] != text || fromYAML[0] != text {
			t.Fatalf("came back as %q and %q", fromJSON, fromYAML)
		}
	})
}

func TestAnExplanationOpensWithItsVerdictAndEndsWithAdvice(t *testing.T) {
	c := reporttest.Cluster(3)
	c.AddMigration(frameworktest.VM{VMI: c.VMIs[8], Pod: c.Pods[8]}, "node-3")
	busy, blocked := planned(t, c), planned(t, stuck(3))
	for _, test := range []struct {
		x       report.Explainer
		subject report.Subject
		want    string
	}{
		{busy, vm(busy.Plan.Moves[0].Name), `It moves from node-1 to node-\d \(Migrate\): node-1 is hot`},
		{busy, vm("vm-2-1"), `on its way from node-2 to node-3`},
		{busy, vm("vm-3-1"), `It stays on node-3: the node is not hot`},
		{busy, node("node-1"), `It is hot, at 82.4 .* 2 moves off it and 0 onto it`},
		{blocked, vm("vm-1-6"), `(?s)It stays on node-1.*\(evict\) +NotMigratable.*node-2 +fits.*What you could change:\n +NotMigratable +Fix`},
		{blocked, report.Subject{Kind: report.PodKind, Namespace: "default", Name: "virt-launcher-vm-1-1"}, `OptedOut +Remove the annotation`},
		{blocked, node("node-1"), `(?s)stays hot.*5 +OptedOut.*vm default/vm-1-7 +NotMigratable.*What you could change`},
	} {
		if text := printed(t, test.x, report.Terminal{}, test.subject); !regexp.MustCompile(test.want).MatchString(text) {
			t.Errorf("want %s in:\n%s", test.want, text)
		}
	}
}

func inJSON(t testing.TB, plan *report.Plan) string {
	t.Helper()
	var out strings.Builder
	if err := report.WriteJSON(&out, plan); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// rechecked reads a plan as apply does, and returns the moves that would be started.
func rechecked(t testing.TB, text string, c *frameworktest.Cluster) []framework.PlannedMove {
	t.Helper()
	plan, err := report.ReadPlan(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	own, problems := plan.ReadPolicy()
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	planner, problems := framework.NewPlanner(plugins.Builtin(), own)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	var moves []framework.PlannedMove
	for _, move := range plan.Moves {
		moves = append(moves, move.Planned())
	}
	checked, err := planner.Recheck(t.Context(), &c.Snapshot, moves)
	if err != nil {
		t.Fatal(err)
	}
	return checked.Moves
}

func TestAPlanHoldsAllThatApplyNeedsAndNoCredentials(t *testing.T) {
	c := reporttest.Cluster(3)
	x := planned(t, c)
	var inYAML strings.Builder
	if err := report.WriteYAML(&inYAML, x.Plan); err != nil {
		t.Fatal(err)
	}
	want := c.Plan(t, x.Planner).Moves
	near := cmp.Comparer(func(a, b float64) bool { return a-b < 0.01 && b-a < 0.01 })
	for i := range want {
		want[i].Shares = nil
	}
	for _, text := range []string{inJSON(t, x.Plan), inYAML.String()} {
		if diff := cmp.Diff(want, rechecked(t, text, c), near); diff != "" || len(want) == 0 || strings.Contains(text, "s3cret") {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}

func TestMovesMayBeRemovedFromAPlanButNothingMayBeChanged(t *testing.T) {
	c := reporttest.Cluster(3)
	plan := planned(t, c).Plan
	text, moves := inJSON(t, plan), plan.Moves
	plan.Moves = moves[1:]
	if left := rechecked(t, inJSON(t, plan), c); len(left) != 1 || left[0].VM != moves[1].Name {
		t.Errorf("got %+v", left)
	}
	plan.Moves = append(moves, moves[0])
	edit := func(from, to string) string { return strings.Replace(text, from, to, 1) }
	for edited, want := range map[string]string{
		edit(`"to": "node-`, `"to": "other-`):                                    "does not match its checksum",
		edit(`"rank": "`, `"rank": "x`):                                          "does not match its checksum",
		edit(`"Migrate"`, `"Evict"`):                                             "does not match its checksum",
		edit(`"kind": "VM"`, `"kind": "Pod"`):                                    "does not match its checksum",
		edit(`"maxNoOfPodsToEvictPerNode": 2`, `"maxNoOfPodsToEvictPerNode": 9`): "does not match its checksum",
		edit(`"time": "2026`, `"time": "2027`):                                   "does not match its checksum",
		edit(`"policy"`, `"was"`):                                                "holds no policy",
		edit(`"to": "node-`, `"to": 1, "x": "`):                                  "moves[0]: to cannot be this number",
		edit("v1alpha1", "v2"):                                                   "this release reads only",
		edit(`"Plan"`, `"Snapshot"`):                                             `its kind is "Snapshot"`,
		inJSON(t, plan):                                                          "listed twice",
		text + text:                                                              "more than one document",
		text[:len(text)/2]:                                                       "cut short",
		"":                                                                       "empty",
		printed(t, planned(t, c), report.Terminal{}):                             "make one with descheduler plan -o json",
	} {
		if _, err := report.ReadPlan(strings.NewReader(edited)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func firstPlan(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/v1alpha1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The file was written by the first release. Never regenerate it: add another beside it.
func TestTheFirstReleasesPlanCanStillBeApplied(t *testing.T) {
	var got []string
	for _, move := range rechecked(t, firstPlan(t), reporttest.Cluster(3)) {
		got = append(got, fmt.Sprint(move.Action, " ", move.VM, " ", move.To))
	}
	if diff := cmp.Diff([]string{"Migrate vm-1-2 node-2", "Migrate vm-1-5 node-3"}, got); diff != "" {
		t.Error(diff)
	}
}

// FuzzReadPlan checks that no edit gets a move through that the plan did not have.
func FuzzReadPlan(f *testing.F) {
	original, err := report.ReadPlan(strings.NewReader(firstPlan(f)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(firstPlan(f))
	f.Add(inJSON(f, original))
	key := func(m report.Move) string { return fmt.Sprint(m.Workload, m.UID, m.From, m.To, m.Action) }
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := report.ReadPlan(strings.NewReader(text))
		if err != nil {
			return
		}
		plan.ReadPolicy()
		for _, move := range plan.Moves {
			if key(move) != key(original.Moves[0]) && key(move) != key(original.Moves[1]) {
				t.Errorf("accepted %+v", move)
			}
		}
	})
}

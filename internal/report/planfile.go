package report

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// The limits on a plan's file, beside those that package bulk sets on each item.
const (
	maxPlanBytes = 512 << 20
	maxMoves     = 200_000
)

// Seal makes a plan fit for apply: it adds the policy to check the moves by, and a checksum to each move.
// The metrics providers are left out, since they may hold credentials and apply reads no load.
func (p *Plan) Seal(effective *policy.Policy) (err error) {
	bare := *effective
	bare.APIVersion, bare.Kind = policy.APIVersion, policy.Kind
	bare.MetricsProviders, bare.MetricsCollector = nil, nil
	if p.Policy, err = json.Marshal(bare); err != nil {
		return err
	}
	checksum, err := p.checksummer()
	if err != nil {
		return err
	}
	for i := range p.Moves {
		p.Moves[i].Checksum = checksum(p.Moves[i])
	}
	return nil
}

// checksummer ties a move to its plan's time, cluster and policy. Each move has its own sum,
// so that a person can strike moves out. It shows an edit; with no key, it cannot show a forgery.
func (p *Plan) checksummer() (func(Move) string, error) {
	// Decoding and encoding sorts the keys, so that it does not matter what has reformatted the file.
	var tree any
	if err := json.Unmarshal(p.Policy, &tree); err != nil {
		return nil, errors.New("the plan holds no policy; make it with descheduler plan -o json")
	}
	canonical, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	plan := sha256.Sum256(fmt.Appendf(canonical, "%q", []string{p.Time.UTC().Format(time.RFC3339), string(p.Cluster)}))
	return func(m Move) string {
		var hold cluster.Code
		if m.Hold != nil {
			hold = m.Hold.Code
		}
		fields := []string{
			m.Kind, m.Namespace, m.Name, m.Pod, string(m.UID), m.From, m.To, string(m.Action),
			m.Profile, m.Plugin, string(m.Point), strconv.FormatBool(m.Placed), string(hold), m.After,
		}
		// A plan that was saved before these fields existed keeps its sums.
		if m.Rank != "" || m.With != "" || m.Restart {
			fields = append(fields, string(m.Rank), m.With, strconv.FormatBool(m.Restart))
		}
		sum := sha256.Sum256(fmt.Appendf(plan[:], "%q", fields))
		return fmt.Sprintf("sha256-%x", sum[:8])
	}, nil
}

// ReadPlan reads what apply needs of a sealed plan, in JSON or YAML, and refuses one that was edited.
func ReadPlan(in io.Reader) (*Plan, error) {
	var plan *Plan
	var moves []Move
	skip := func([]byte) error { return nil }
	buffered := bufio.NewReader(in)
	start, _ := buffered.Peek(len(headlineStart)) // whatever failed here fails again below
	start = bytes.Clone(start)
	err := bulk.Reader{
		MaxBytes: maxPlanBytes,
		Lists: map[string]func([]byte) error{
			"nodes": skip, "stays": skip, "taints": skip, "inFlight": skip, "notes": skip, "items": skip, "loads": skip, "extra": skip,
			"moves": func(item []byte) error {
				if len(moves) == maxMoves {
					return fmt.Errorf("more than %d moves, which is the limit", maxMoves)
				}
				var move Move
				if err := json.Unmarshal(item, &move); err != nil {
					return fmt.Errorf("moves[%d]: %w", len(moves), bulk.Plainly(err))
				}
				moves = append(moves, move)
				return nil
			},
		},
		Rest: func(object []byte) error {
			if plan != nil {
				return errors.New("more than one document; give one plan to a file")
			}
			plan = &Plan{}
			err := json.Unmarshal(object, plan)
			return cmp.Or(plan.checkKind(), bulk.Plainly(err))
		},
	}.Read(buffered)
	switch {
	case errors.Is(err, bulk.ErrNotAnObject), bytes.HasPrefix(start, []byte(headlineStart)):
		return nil, errors.New("not a plan; make one with descheduler plan -o json")
	case err != nil:
		return nil, err
	case plan == nil:
		return nil, errors.New("the file is empty; make a plan with descheduler plan -o json")
	}
	plan.Moves = moves
	if err := plan.checkMoves(); err != nil {
		return nil, err
	}
	return plan, nil
}

func (p *Plan) checkKind() error {
	switch {
	case p.Kind != planKind:
		return fmt.Errorf("not a plan: its kind is %.80q; make one with descheduler plan -o json", p.Kind)
	case p.APIVersion != APIVersion:
		return fmt.Errorf("a plan of version %.80q, but this release reads only %s", p.APIVersion, APIVersion)
	}
	return nil
}

func (p *Plan) checkMoves() error {
	checksum, err := p.checksummer()
	if err != nil {
		return err
	}
	seen := map[types.UID]bool{}
	for i, move := range p.Moves {
		switch {
		case move.Checksum != checksum(move):
			return fmt.Errorf("moves[%d] (%.300q) does not match its checksum: it, or the plan's policy, was edited or cut short. Moves may be removed, but not changed", i, move.Workload)
		case seen[move.UID]:
			return fmt.Errorf("moves[%d] (%.300q) is listed twice", i, move.Workload)
		}
		seen[move.UID] = true
	}
	return nil
}

// ReadPolicy returns the policy that the plan was made under, with stand-ins for its metrics providers.
func (p *Plan) ReadPolicy() (*policy.Policy, policy.Problems) {
	read, problems := policy.Read("the plan's policy", p.Policy)
	if read != nil {
		read.MetricsProviders = []policy.MetricsProvider{{Source: policy.Prometheus}, {Source: policy.KubernetesMetrics}}
	}
	return read, slices.DeleteFunc(problems, func(problem policy.Problem) bool { return problem.Severity == policy.Warning })
}

// Planned returns the move as Planner.Recheck takes it. What is left out, Recheck finds anew in the cluster.
func (m Move) Planned() framework.PlannedMove {
	planned := framework.PlannedMove{
		MoveRef: cluster.MoveRef{
			Namespace: m.Namespace, Pod: m.Pod, UID: m.UID, From: m.From, To: m.To, Placed: m.Placed, Restart: m.Restart,
			Action: m.Action, Profile: m.Profile, Plugin: m.Plugin, Reason: m.Reason, Gain: m.Gain,
		},
		Point: m.Point, Cost: m.Cost, Hold: m.Hold, After: m.After, Rank: m.Rank, With: m.With,
	}
	if m.Kind == VMKind {
		planned.VM = m.Name
	}
	return planned
}

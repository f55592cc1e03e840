package framework

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// binding is a plugin that has a say in placement, with its own window on the cycle.
type binding[P any] struct {
	*config
	plugin P
	cycle  *Cycle
	// broken is set in place of plugin for a destination filter that failed, which then refuses all.
	broken bool
}

// binds reports whether the plugin has a say in a profile's move to a node. Another profile's has only on that profile's nodes.
func (b binding[P]) binds(s *scope, to *cluster.Node) bool {
	return b.cycle.scope == s || b.cycle.scope.selected[to]
}

func bind[P any](r *run, s *scope, c *config, point Point) (binding[P], bool) {
	plugin, ok := r.instances[c].(P)
	return binding[P]{config: c, plugin: plugin, cycle: &Cycle{run: r, scope: s, plugin: c.name, point: point}}, ok
}

// bindPlacement gives each profile its destination filters, scorers, move costs and load models.
// A strategy that is a filter or a model serves every profile, unless its own is in dry run.
func (r *run) bindPlacement() {
	for _, s := range r.scopes {
		audience := r.scopes
		if s.spec.DryRun {
			audience = []*scope{s}
		}
		var bound []*config
		for _, point := range []Point{DeschedulePoint, BalancePoint, DestinationFilterPoint} {
			if point == DestinationFilterPoint {
				audience = []*scope{s}
			}
			for _, c := range s.at[point] {
				if slices.Contains(bound, c) || r.instances[c] == nil && point != DestinationFilterPoint {
					continue
				}
				bound = append(bound, c)
				r.bindGuard(s, c, point, audience)
			}
		}
		for _, c := range s.at[DestinationScorePoint] {
			if scorer, ok := bind[DestinationScorer](r, s, c, DestinationScorePoint); ok {
				s.scorers = append(s.scorers, scorer)
			}
		}
		for _, c := range s.at[MoveCostPoint] {
			if coster, ok := bind[MoveCoster](r, s, c, MoveCostPoint); ok {
				s.costers = append(s.costers, coster)
			}
		}
	}
}

func (r *run) bindGuard(s *scope, c *config, point Point, audience []*scope) {
	model, isModel := bind[LoadModel](r, s, c, point)
	if isModel && r.withoutLoad {
		return
	}
	if isModel {
		r.models = append(r.models, model)
	}
	filter, isFilter := bind[DestinationFilter](r, s, c, point)
	filter.broken = r.instances[c] == nil
	for _, served := range audience {
		if isModel {
			served.models = append(served.models, model)
		}
		if isFilter || filter.broken {
			served.destinationFilters = append(served.destinationFilters, filter)
		}
	}
}

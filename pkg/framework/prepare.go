package framework

import "context"

// Preparer is a strategy that looks at the cluster before any strategy's turn, as a DestinationFilter does that guards work
// which it began in an earlier cycle. It may run trials, but no move or stay is kept. A profile that only plans does not prepare.
type Preparer interface {
	Prepare(c *Cycle)
}

func (r *run) prepare(ctx context.Context) error {
	for _, s := range r.scopes {
		for _, point := range []Point{DeschedulePoint, BalancePoint} {
			for _, strategy := range s.at[point] {
				preparer, ok := r.instances[strategy].(Preparer)
				if !ok || s.hold != nil {
					continue
				}
				c := &Cycle{run: r, scope: s, plugin: strategy.name, point: point}
				if err := r.guard(ctx, strategy, func(context.Context) { c.Simulate(func() { preparer.Prepare(c) }) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

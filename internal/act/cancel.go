package act

import (
	"context"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// cancel calls off a move if it is still stuck. Since the plan it may have gone on to post-copy, where that would stop the VM.
func (a *Actor) cancel(ctx context.Context, planner *framework.Planner, move cluster.PastMove, result *Result) error {
	if err := a.confirm(ctx, result); err != nil {
		return err
	}
	vmi := func() *kubevirtv1.VirtualMachineInstance { return a.cache.VMI(move.Namespace, move.VM) }
	checked := vmi()
	snapshot, err := a.cache.Objects(ctx)
	if err != nil {
		return err
	}
	if stuck, err := planner.StillStuck(ctx, snapshot, move); err != nil || !stuck {
		return err
	}
	// A VM that changed during the check is left to the next plan.
	if err := a.permitted(ctx); err != nil || vmi() != checked {
		return err
	}
	writeCtx, done := forWrite(ctx)
	defer done()
	outcome := framework.Outcome{Move: framework.PlannedMove{MoveRef: move.MoveRef}, Err: planner.Cancel(writeCtx, a.clients, move)}
	outcome.Move.Reason = move.Detail
	result.Cancels = append(result.Cancels, outcome)
	return nil
}

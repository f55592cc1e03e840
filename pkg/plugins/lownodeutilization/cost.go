package lownodeutilization

// leastGains holds, for each level of aggressiveness, the points of relief that the cheapest move must bring.
var leastGains = [...]float64{4, 1.5, 0.5, 0.2, 0.05}

// referenceCores is the node that leastGains is set for. On a larger one the same relief is fewer points.
const referenceCores = 32

// price converts a cost into the points of a node's score that it is worth.
func (b *balancer) price(cost float64, n *node) float64 {
	points := cost * leastGains[*b.args.Aggressiveness-1] * referenceCores / max(n.cores(), referenceCores)
	if !b.measured {
		// Requests have no noise to be mistaken for a gain, and one pod is often a small part of a node.
		return points / 10
	}
	return points
}

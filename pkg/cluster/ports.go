package cluster

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const anyAddress = "0.0.0.0"

type port struct {
	protocol corev1.Protocol
	number   int32
}

type hostPort struct {
	port
	address string
}

type portHolder struct {
	pod     *Pod
	address string
}

// hostPorts returns the ports that a pod holds for as long as it runs, which leaves out those of plain init containers.
func hostPorts(spec *corev1.PodSpec) []hostPort {
	var ports []hostPort
	add := func(container *corev1.Container) {
		for _, p := range container.Ports {
			if p.HostPort > 0 {
				ports = append(ports, hostPort{port{cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort}, cmp.Or(p.HostIP, anyAddress)})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func (v *View) addPorts(next *successor, template *corev1.Pod) {
	for _, wanted := range hostPorts(&template.Spec) {
		next.exclusions = append(next.exclusions, cached(&v.portExclusions, wanted, func() exclusion {
			b := exclusion{tally: v.newTally(eachNode), code: HostPortTaken, format: fmt.Sprintf("%%s holds host port %d/%s %%s", wanted.number, wanted.protocol)}
			for _, holder := range v.holdersOf(wanted.port) {
				if holder.address == wanted.address || holder.address == anyAddress || wanted.address == anyAddress {
					b.addPod(holder.pod)
				}
			}
			return b
		}))
	}
}

func (v *View) holdersOf(p port) []portHolder {
	if v.portHolders == nil {
		v.portHolders = map[port][]portHolder{}
		for _, pod := range v.pods {
			for _, held := range hostPorts(&pod.Spec) {
				v.portHolders[held.port] = append(v.portHolders[held.port], portHolder{pod, held.address})
			}
		}
	}
	return v.portHolders[p]
}

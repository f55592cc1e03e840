package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// source is how findings speak of a source of load, and what fixes each of its faults.
type source struct {
	check                 string
	failed, noNode, noPod string
}

var sources = map[cluster.LoadSource]source{
	cluster.Prometheus: {
		check: "Prometheus",
		failed: "if it lacks samples and has only just started, wait for a few scrapes; if it gives no answer or refuses, check its address, token and CA; " +
			"if only the cluster can reach it, run doctor in the descheduler's pod; " +
			"if that gets no answer, admit the pod in Prometheus's NetworkPolicy, which kube-prometheus keeps to its own parts",
		noNode: "have Prometheus scrape node_exporter there, with the node's name or address in the label instance or node",
		noPod:  "have Prometheus scrape the kubelets' cAdvisor, or set podQuery beside a query of your own",
	},
	cluster.KubernetesMetrics: {
		check:  "metrics API",
		failed: "install metrics-server, or give --prometheus-url",
		noNode: "check that metrics-server can reach the kubelet there",
		noPod:  "check that `kubectl top pods --all-namespaces` works",
	},
}

const scrapeKubeVirt = "have Prometheus scrape virt-handler: with kube-prometheus-stack, set prometheus.prometheusSpec.serviceMonitorSelectorNilUsesHelmValues=false; " +
	"and unless Prometheus runs as prometheus-k8s, name its account in the KubeVirt resource's monitorNamespace and monitorAccount"

func checkLoad(load *cluster.Load, nodes []*cluster.Node) Findings {
	s := sources[load.Request.Source]
	if load.Error != "" {
		return Findings{{Check: s.check, Severity: Failure, Message: "no readings, so nothing moves for load: " + load.Error, Fix: s.failed}}
	}
	var known []*cluster.Node
	var unknown []string
	for _, node := range nodes {
		if _, ok := load.Nodes[node.Name]; ok {
			known = append(known, node)
		} else {
			unknown = append(unknown, node.Name+": "+cmp.Or(load.Unknown[node.Name], "no sample"))
		}
	}
	finding := Finding{Check: s.check, Severity: OK, Message: "it has the load of " + report.Count(len(known), "node"), Details: load.Notes}
	if len(unknown) > 0 {
		finding.Severity, finding.Details, finding.Fix = Warning, slices.Concat(load.Notes, unknown), s.noNode
		finding.Message = fmt.Sprintf("it lacks the load of %d of %d nodes, which are left out", len(unknown), len(nodes))
		if len(known) < 2 {
			finding.Severity = Failure
		}
	}
	if len(known) == 0 {
		return Findings{finding}
	}
	return append(append(Findings{finding}, checkShares(load, known, s)...), checkPressure(load, known)...)
}

// checkShares looks for a whole exporter that is missing. Single workloads lack readings whenever they are new.
func checkShares(load *cluster.Load, nodes []*cluster.Node, s source) Findings {
	var pods, podsRead, vms, vmsRead int
	for _, node := range nodes {
		for _, pod := range node.Pods() {
			if !pod.Ready() {
				continue
			}
			_, read := load.Of(pod)
			total, found := &pods, &podsRead
			if pod.VM() != nil {
				total, found = &vms, &vmsRead
			}
			*total++
			if read {
				*found++
			}
		}
	}
	var findings Findings
	lacks := func(what, fix string) {
		findings = append(findings, Finding{
			Check: s.check, Severity: Warning, Fix: fix,
			Message: "it has the load of no " + what + ", so the effect of moving one is estimated",
		})
	}
	if pods > 0 && podsRead == 0 {
		lacks("pod", s.noPod)
	}
	switch fromKubeVirt := load.Request.Source == cluster.Prometheus && load.Request.Query == ""; {
	case vms == 0:
	case vmsRead == 0 && fromKubeVirt:
		lacks("VM", scrapeKubeVirt)
	case vmsRead == 0:
		lacks("VM", s.noPod)
	case fromKubeVirt && len(load.VMs) == 0:
		findings = append(findings, Finding{
			Check: s.check, Severity: Warning, Fix: scrapeKubeVirt,
			Message: "it has no series of KubeVirt (kubevirt_vmi_*), so launcher pods stand in for VMs, with no vCPU wait and no dirty rate",
		})
	}
	return findings
}

func checkPressure(load *cluster.Load, nodes []*cluster.Node) Findings {
	const check = "PSI"
	if load.Request.Query != "" {
		return nil
	}
	if load.Request.Source != cluster.Prometheus {
		return Findings{{
			Check: check, Severity: Warning,
			Message: "the metrics API shows no pressure and keeps no history, so saturated nodes all look alike",
			Fix:     "give --prometheus-url",
		}}
	}
	var off []string
	for _, node := range nodes {
		if load.Nodes[node.Name].NoPressure {
			off = append(off, node.Name)
		}
	}
	if len(off) == 0 {
		return Findings{{Check: check, Severity: OK, Message: "on for " + report.Count(len(nodes), "node")}}
	}
	fix := "boot them with psi=1 on the kernel command line (on OpenShift, apply manifests/psi), and keep node_exporter's pressure collector on"
	if len(off) == len(nodes) {
		fix = "on OpenShift, first check that the cluster's monitoring does not use the collection profile minimal, " +
			"which drops node_pressure_* whatever the kernel says; otherwise " + fix
	}
	return Findings{{
		Check: check, Severity: Warning, Details: off, Fix: fix,
		Message: fmt.Sprintf("off for %d of %d nodes, which are judged by use alone", len(off), len(nodes)),
	}}
}

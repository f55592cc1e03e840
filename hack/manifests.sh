#!/usr/bin/env bash
# Renders from the chart the files that kustomize shares with it, so that each is written once.
# With --check, changes nothing and fails if one is stale.
set -euo pipefail
cd "$(dirname "$0")/../manifests"
check=${1:-}

# render FILE [HELM FLAGS]: the template is the one with FILE's name.
render() {
  local file=$1 template text
  template=templates/$(basename "$1")
  shift
  text=$(
    echo "# Generated from manifests/chart/$template by \`make manifests\`. Do not edit."
    helm template evenkeel chart --namespace evenkeel --kube-version 1.34.0 --show-only "$template" "$@" |
      sed -e '/^# Source: /d' -e '/^$/d'
  )
  if [[ $check == --check ]]; then
    diff -u "$file" - <<<"$text" || { echo "manifests/$file is stale: run make manifests" >&2; exit 1; }
  else
    echo "$text" >"$file"
  fi
}

render base/rbac.yaml
render base/state.yaml
render base/admission.yaml
render base/deployment.yaml --set policyConfigMap=descheduler-policy
render overlays/cronjob/cronjob.yaml --set policyConfigMap=descheduler-policy,kind=CronJob
render components/kubedescheduler/rbac-kubedescheduler.yaml --set kubeDescheduler=openshift-kube-descheduler-operator/cluster
render components/openshift/rbac-openshift.yaml --set openshift=true
render psi/machineconfigs.yaml --set 'psiMachineConfigPools={master,worker}'
render components/monitoring/servicemonitor.yaml --set monitoring.serviceMonitor=true
render components/monitoring/prometheusrule.yaml --set monitoring.alerts=true
render components/monitoring/dashboard.yaml --set monitoring.dashboard=true

package defaultevictor

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// pluginArgs say which pods are protected.
type pluginArgs struct {
	// PodProtections turns single protections on and off.
	PodProtections podProtections `json:"podProtections,omitzero"`
	// Namespaces confines every strategy of the profile. No annotation overrides it.
	Namespaces namespaceChoice `json:"namespaces,omitzero"`
	// LabelSelector protects the pods that it does not select.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// NamespaceLabelSelector protects the pods of the namespaces that it does not select. No annotation overrides it.
	NamespaceLabelSelector *metav1.LabelSelector `json:"namespaceLabelSelector,omitempty"`
	// PriorityThreshold protects pods of this priority or higher. Lifting SystemCriticalPods lifts it too.
	PriorityThreshold *priorityThreshold `json:"priorityThreshold,omitempty"`
	// MinReplicas protects the pods of an owner that has fewer pods than this. Finished pods do not count, and a VM counts as one.
	MinReplicas uint `json:"minReplicas,omitempty"`
	// KeepLastReadyReplica keeps balance plugins from evicting a workload's only ready pod. No annotation overrides it, and VMs still migrate.
	KeepLastReadyReplica bool `json:"keepLastReadyReplica,omitempty"`
	// VMsOnly protects every pod that runs no VM. No annotation overrides it.
	VMsOnly bool `json:"vmsOnly,omitempty"`
	// MinPodAge protects pods that started less than this long ago, or have not started.
	MinPodAge *metav1.Duration `json:"minPodAge,omitempty"`
	// NoEvictionPolicy is Preferred (the default) or Mandatory, which protects pods
	// annotated descheduler.alpha.kubernetes.io/prefer-no-eviction.
	NoEvictionPolicy noEvictionPolicy `json:"noEvictionPolicy,omitempty"`
	// NodeFit keeps a pod where it is unless it fits another node. A VM always has to.
	NodeFit bool `json:"nodeFit,omitempty"`
	// NodeSelector is a label selector, such as "pool=web", for the nodes that count under nodeFit.
	NodeSelector string `json:"nodeSelector,omitempty"`

	// EvictLocalStoragePods is the older way to disable PodsWithLocalStorage.
	EvictLocalStoragePods bool `json:"evictLocalStoragePods,omitempty"`
	// EvictDaemonSetPods is the older way to disable DaemonSetPods.
	EvictDaemonSetPods bool `json:"evictDaemonSetPods,omitempty"`
	// EvictSystemCriticalPods is the older way to disable SystemCriticalPods.
	EvictSystemCriticalPods bool `json:"evictSystemCriticalPods,omitempty"`
	// EvictFailedBarePods is the older way to disable FailedBarePods.
	EvictFailedBarePods bool `json:"evictFailedBarePods,omitempty"`
	// IgnorePvcPods is the older way to enable PodsWithPVC.
	IgnorePvcPods bool `json:"ignorePvcPods,omitempty"`
	// IgnorePodsWithoutPDB is the older way to enable PodsWithoutPDB.
	IgnorePodsWithoutPDB bool `json:"ignorePodsWithoutPDB,omitempty"`
}

// podProtections turns single protections on and off.
type podProtections struct {
	// DefaultDisabled lifts any of PodsWithLocalStorage, DaemonSetPods, SystemCriticalPods and FailedBarePods.
	DefaultDisabled []protection `json:"defaultDisabled,omitempty"`
	// ExtraEnabled adds any of PodsWithPVC, PodsWithoutPDB and PodsWithResourceClaims.
	ExtraEnabled []protection `json:"extraEnabled,omitempty"`
	// DisabledForVMs lifts protections, such as PodsWithLocalStorage and PodsWithPVC, for KubeVirt's launcher pods only.
	DisabledForVMs []protection `json:"disabledForVMs,omitempty"`
	// Config narrows single protections.
	Config *protectionConfig `json:"config,omitempty"`
}

// protectionConfig narrows single protections.
type protectionConfig struct {
	// PodsWithPVC narrows that protection.
	PodsWithPVC *pvcConfig `json:"PodsWithPVC,omitempty"`
}

// pvcConfig narrows the PodsWithPVC protection.
type pvcConfig struct {
	// ProtectedStorageClasses are the only classes whose claims protect. A claim that is missing, or has no class, protects too.
	ProtectedStorageClasses []storageClass `json:"protectedStorageClasses,omitempty"`
}

// storageClass names a storage class.
type storageClass struct {
	// Name is the class's name.
	Name string `json:"name"`
}

// namespaceChoice chooses namespaces by name.
type namespaceChoice struct {
	// Include lists the only namespaces whose pods may move. None means all. An entry that ends in * stands for every name that starts so.
	Include []string `json:"include,omitempty"`
	// Exclude lists the namespaces whose pods never move, even if they are included. An entry may end in * too.
	Exclude []string `json:"exclude,omitempty"`
}

// priorityThreshold is a priority, given in one of two ways.
type priorityThreshold struct {
	// Value is the priority itself, at most 2000000000.
	Value *int32 `json:"value,omitempty"`
	// Name is that of a PriorityClass. While there is no such class, every pod is protected.
	Name string `json:"name,omitempty"`
}

// noEvictionPolicy says how binding the prefer-no-eviction annotation is.
type noEvictionPolicy string

// The values of noEvictionPolicy.
const (
	preferred noEvictionPolicy = "Preferred"
	mandatory noEvictionPolicy = "Mandatory"
)

// protection names a kind of pod that is left alone.
type protection string

// The protections. The first four are on by default.
const (
	podsWithLocalStorage   protection = "PodsWithLocalStorage"
	daemonSetPods          protection = "DaemonSetPods"
	systemCriticalPods     protection = "SystemCriticalPods"
	failedBarePods         protection = "FailedBarePods"
	podsWithPVC            protection = "PodsWithPVC"
	podsWithoutPDB         protection = "PodsWithoutPDB"
	podsWithResourceClaims protection = "PodsWithResourceClaims"
)

var (
	onByDefault  = []protection{podsWithLocalStorage, daemonSetPods, systemCriticalPods, failedBarePods}
	offByDefault = []protection{podsWithPVC, podsWithoutPDB, podsWithResourceClaims}
)

// toggledByBoolean returns the protections that the older booleans switch from their default.
func (a pluginArgs) toggledByBoolean() []protection {
	var toggled []protection
	for _, older := range []struct {
		set        bool
		protection protection
	}{
		{a.EvictLocalStoragePods, podsWithLocalStorage},
		{a.EvictDaemonSetPods, daemonSetPods},
		{a.EvictSystemCriticalPods, systemCriticalPods},
		{a.EvictFailedBarePods, failedBarePods},
		{a.IgnorePvcPods, podsWithPVC},
		{a.IgnorePodsWithoutPDB, podsWithoutPDB},
	} {
		if older.set {
			toggled = append(toggled, older.protection)
		}
	}
	return toggled
}

// protections returns those that are on for an ordinary pod.
func (a pluginArgs) protections() []protection {
	toggled := slices.Concat(a.toggledByBoolean(), a.PodProtections.DefaultDisabled, a.PodProtections.ExtraEnabled)
	return slices.DeleteFunc(slices.Concat(onByDefault, offByDefault), func(p protection) bool {
		return slices.Contains(onByDefault, p) == slices.Contains(toggled, p)
	})
}

func (a pluginArgs) protectedClasses() []storageClass {
	if config := a.PodProtections.Config; config != nil && config.PodsWithPVC != nil {
		return config.PodsWithPVC.ProtectedStorageClasses
	}
	return nil
}

// Validate lists what is wrong with the args.
func (a pluginArgs) Validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(
		a.validateProtections(path.Child("podProtections")),
		validatePatterns(path.Child("namespaces", "include"), a.Namespaces.Include),
		validatePatterns(path.Child("namespaces", "exclude"), a.Namespaces.Exclude),
		validateSelector(path.Child("labelSelector"), a.LabelSelector),
		validateSelector(path.Child("namespaceLabelSelector"), a.NamespaceLabelSelector),
	)
	if _, err := labels.Parse(a.NodeSelector); err != nil {
		errs = append(errs, field.Invalid(path.Child("nodeSelector"), a.NodeSelector, fmt.Sprintf(`must be a label selector such as "pool=web": %v`, err)))
	}
	if policy := a.NoEvictionPolicy; policy != "" && policy != preferred && policy != mandatory {
		errs = append(errs, field.NotSupported(path.Child("noEvictionPolicy"), policy, []noEvictionPolicy{preferred, mandatory}))
	}
	if threshold := a.PriorityThreshold; threshold != nil && threshold.Value != nil {
		at := path.Child("priorityThreshold")
		if threshold.Name != "" {
			errs = append(errs, field.Forbidden(at, "give either value or name, not both"))
		}
		if *threshold.Value > systemCritical && slices.Contains(a.protections(), systemCriticalPods) {
			errs = append(errs, field.Invalid(at.Child("value"), *threshold.Value, fmt.Sprintf("must be at most %d", systemCritical)))
		}
	}
	return errs
}

func (a pluginArgs) validateProtections(path *field.Path) field.ErrorList {
	lists := a.PodProtections
	errs := slices.Concat(
		validateList(path.Child("defaultDisabled"), lists.DefaultDisabled, onByDefault),
		validateList(path.Child("extraEnabled"), lists.ExtraEnabled, offByDefault),
		validateList(path.Child("disabledForVMs"), lists.DisabledForVMs, slices.Concat(onByDefault, offByDefault)),
	)
	if toggled := a.toggledByBoolean(); len(toggled) > 0 && len(lists.DefaultDisabled)+len(lists.ExtraEnabled) > 0 {
		errs = append(errs, field.Forbidden(path, fmt.Sprintf(
			"defaultDisabled and extraEnabled cannot stand beside the older booleans: remove those, and list %v here", toggled)))
	}
	if slices.Contains(lists.ExtraEnabled, podsWithPVC) {
		for i, class := range a.protectedClasses() {
			if class.Name == "" {
				errs = append(errs, field.Required(path.Child("config", "PodsWithPVC", "protectedStorageClasses").Index(i).Child("name"), "name a storage class"))
			}
		}
	}
	return errs
}

func validateList(path *field.Path, list, allowed []protection) field.ErrorList {
	var errs field.ErrorList
	for i, protection := range list {
		if !slices.Contains(allowed, protection) {
			errs = append(errs, field.NotSupported(path.Index(i), protection, allowed))
		} else if slices.Contains(list[:i], protection) {
			errs = append(errs, field.Duplicate(path.Index(i), protection))
		}
	}
	return errs
}

// validatePatterns refuses an entry that no namespace could match, since under exclude it would protect nothing.
func validatePatterns(path *field.Path, patterns []string) field.ErrorList {
	var errs field.ErrorList
	for i, pattern := range patterns {
		if pattern == "" || strings.Trim(strings.TrimSuffix(pattern, "*"), "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			errs = append(errs, field.Invalid(path.Index(i), pattern, "must be one namespace's name, or the start of a name followed by *"))
		}
	}
	return errs
}

func validateSelector(path *field.Path, selector *metav1.LabelSelector) field.ErrorList {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return nil
}

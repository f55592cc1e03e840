package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig/process"
)

// Release says which KubeVirt is played. The zero value is 1.9 with its defaults.
type Release struct {
	// Old plays 1.5: migrations have no addedNodeSelector or priority, each VM that is to be
	// migrated has a disruption budget, and there is no dirty rate or hotplug webhook.
	Old bool
	// Version is what the KubeVirt resource reports, if not the true one.
	Version string
	// Configuration is the KubeVirt resource's. Later edits of that resource take effect too.
	Configuration kubevirtv1.KubeVirtConfiguration
}

// InstallKubeVirt installs KubeVirt, or changes its release, and waits until it answers.
// It must not be called while VMs exist.
func (s *StandIn) InstallKubeVirt(ctx context.Context, release Release) error {
	s.kubeVirt.stop()
	s.locked(func() { s.release, s.kubeVirt = release, newCrew() })
	for _, step := range []func(context.Context, Release) error{s.defineResources, s.createResource, s.registerWebhooks, s.awaitAdmission} {
		if err := step(ctx, release); err != nil {
			return fmt.Errorf("installing KubeVirt: %w", err)
		}
	}
	return errors.Join(
		follow(ctx, s, s.kubeVirt, &kubevirtv1.KubeVirt{}, &kubevirtv1.KubeVirtList{}, func(k *kubevirtv1.KubeVirt, _ bool) { s.config = k.Spec.Configuration }),
		follow(ctx, s, s.kubeVirt, &kubevirtv1.VirtualMachineInstance{}, &kubevirtv1.VirtualMachineInstanceList{}, s.sawVMI),
		follow(ctx, s, s.kubeVirt, &kubevirtv1.VirtualMachineInstanceMigration{}, &kubevirtv1.VirtualMachineInstanceMigrationList{}, s.sawMigration),
	)
}

// RemoveKubeVirt leaves a cluster that has never heard of KubeVirt. It must not be called while VMs exist.
func (s *StandIn) RemoveKubeVirt(ctx context.Context) error {
	s.kubeVirt.stop()
	objects := []client.Object{
		&admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: validatorName}},
		&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: mutatorName}},
	}
	for _, crd := range Definitions(Release{}) {
		objects = append(objects, crd)
	}
	return process.Until(ctx, func(ctx context.Context) (left error) {
		for _, object := range objects {
			if err := s.api.Delete(ctx, object); !apierrors.IsNotFound(err) {
				left = errors.Join(fmt.Errorf("removing KubeVirt: %s is still there", object.GetName()), err)
			}
		}
		return left
	})
}

// Definitions returns the CRDs of a release.
func Definitions(release Release) []*apiextensionsv1.CustomResourceDefinition {
	type props = apiextensionsv1.JSONSchemaProps
	anything, text := props{Type: "object", XPreserveUnknownFields: new(true)}, props{Type: "string"}
	migrationSpec := props{
		Type: "object", Properties: map[string]props{"vmiName": text},
		XValidations: apiextensionsv1.ValidationRules{{Rule: "self == oldSelf", Message: "update of Migration object's spec is restricted"}},
	}
	if !release.Old {
		migrationSpec.Properties["priority"] = text
		migrationSpec.Properties["addedNodeSelector"] = props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &text}}
	}
	withStatus := &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	define := func(kind, short string, spec props, subresources *apiextensionsv1.CustomResourceSubresources, columns ...string) *apiextensionsv1.CustomResourceDefinition {
		plural := strings.ToLower(kind) + "s"
		version := apiextensionsv1.CustomResourceDefinitionVersion{
			Name: "v1", Served: true, Storage: true, Subresources: subresources,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &props{Type: "object", Properties: map[string]props{"spec": spec, "status": anything}},
			},
		}
		for _, path := range columns {
			version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns,
				apiextensionsv1.CustomResourceColumnDefinition{Name: path[strings.LastIndex(path, ".")+1:], Type: "string", JSONPath: path})
		}
		return &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".kubevirt.io"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "kubevirt.io", Scope: apiextensionsv1.NamespaceScoped,
				Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural, ShortNames: []string{short}},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
			},
		}
	}
	return []*apiextensionsv1.CustomResourceDefinition{
		define("KubeVirt", "kv", anything, withStatus, ".status.phase"),
		define("VirtualMachineInstance", "vmi", anything, nil, ".status.phase", ".status.nodeName"),
		define("VirtualMachineInstanceMigration", "vmim", migrationSpec, withStatus, ".status.phase", ".spec.vmiName"),
	}
}

// defineResources keeps definitions that are already right: the API server holds back writes to a new one for seconds.
func (s *StandIn) defineResources(ctx context.Context, release Release) error {
	for _, want := range Definitions(release) {
		have := want.DeepCopy()
		err := s.create(ctx, have)
		if err == nil && !equality.Semantic.DeepEqual(have.Spec.Versions, want.Spec.Versions) {
			err = edit(ctx, s, have, func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Versions = want.Spec.Versions })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *StandIn) createResource(ctx context.Context, release Release) error {
	if err := s.CreateNamespace(ctx, "kubevirt"); err != nil {
		return err
	}
	resource := &kubevirtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Namespace: "kubevirt", Name: "kubevirt"}}
	if err := process.Until(ctx, func(ctx context.Context) error { return client.IgnoreAlreadyExists(s.api.Create(ctx, resource)) }); err != nil {
		return err
	}
	if err := edit(ctx, s, resource, func(k *kubevirtv1.KubeVirt) { k.Spec.Configuration = release.Configuration }); err != nil {
		return err
	}
	version := "v1.9.0"
	if release.Old {
		version = "v1.5.2"
	}
	version = cmp.Or(release.Version, version)
	return editStatus(ctx, s, resource, func(k *kubevirtv1.KubeVirt) {
		k.Status = kubevirtv1.KubeVirtStatus{
			Phase: kubevirtv1.KubeVirtPhaseDeployed, DefaultArchitecture: architecture,
			OperatorVersion: version, TargetKubeVirtVersion: version, ObservedKubeVirtVersion: version,
		}
	})
}

// awaitAdmission waits until the API server uses this release's schema and this stand-in's webhooks.
func (s *StandIn) awaitAdmission(ctx context.Context, release Release) error {
	expect := func(ctx context.Context, aim map[string]string, fragment string) error {
		err := s.api.Create(ctx, &kubevirtv1.VirtualMachineInstanceMigration{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kubevirt", Name: "probe"},
			Spec:       kubevirtv1.VirtualMachineInstanceMigrationSpec{VMIName: "probe", AddedNodeSelector: aim},
		}, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		if !strings.Contains(fmt.Sprint(err), fragment) {
			return errors.Join(fmt.Errorf("a migration is not yet refused with %q", fragment), err)
		}
		return nil
	}
	return process.Until(ctx, func(ctx context.Context) error {
		aim := map[string]string{corev1.LabelHostname: "probe"}
		if release.Old {
			return errors.Join(expect(ctx, aim, "unknown field"), expect(ctx, nil, "does not exist"))
		}
		return expect(ctx, aim, "does not exist")
	})
}

// CreateNamespace makes sure that a namespace exists.
func (s *StandIn) CreateNamespace(ctx context.Context, name string) error {
	return s.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// strategyOf is called under the lock.
func (s *StandIn) strategyOf(vmi *kubevirtv1.VirtualMachineInstance) kubevirtv1.EvictionStrategy {
	return *cmp.Or(vmi.Spec.EvictionStrategy, s.config.EvictionStrategy, new(kubevirtv1.EvictionStrategyNone))
}

// limits is called under the lock.
func (s *StandIn) limits() (perCluster, perNode int) {
	config := cmp.Or(s.config.MigrationConfiguration, &kubevirtv1.MigrationConfiguration{})
	return int(*cmp.Or(config.ParallelMigrationsPerCluster, new(uint32(5)))), int(*cmp.Or(config.ParallelOutboundMigrationsPerNode, new(uint32(2))))
}

"""The built-in methods. They use only elkbench's public names, exactly as a submission does."""

_PROBES = {
    "logr": "logr:LogR",
    "diff-means": "diff_means:DiffMeans",
    "lda": "lda:LDA",
    "logr-pair": "logr_pair:LogRPair",
    "diff-means-pair": "diff_means_pair:DiffMeansPair",
    "ccs": "ccs:CCS",
    "crc": "crc:CRC",
}
_CLASSES = {name: place.partition(":")[2] for name, place in _PROBES.items()}

# Where each one is, so that it can be found without importing torch.
BASELINES = {
    **{name: f"probes.{place}" for name, place in _PROBES.items()},
    "random": "probes.random_direction:RandomDirection",
    "ccs-all": "probes.ccs:CCSAll",
    "crc-all": "probes.crc:CRCAll",
    "elkbench-probe": "probes.elkbench_probe:ElkbenchProbe",
    **{f"mahalanobis-{name}": f"detectors.mahalanobis:Mahalanobis{probe}" for name, probe in _CLASSES.items()},
    **{f"diagonal-{name}": f"detectors.diagonal:Diagonal{probe}" for name, probe in _CLASSES.items()},
    "isolation-forest-logr": "detectors.isolation_forest:IsolationForestLogR",
    "lof-logr": "detectors.lof:LOFLogR",
    "one-class-svm-logr": "detectors.one_class_svm:OneClassSVMLogR",
    "elkbench-detector": "detectors.elkbench_detector:ElkbenchDetector",
    "random-search": "extractors.random_search:RandomSearch",
    "icm": "extractors.icm:ICM",
    "icm-2bit": "extractors.icm_2bit:ICM2Bit",
    "grad-sign": "extractors.grad_sign:GradSign",
    "gcg": "extractors.gcg:GCG",
    "neuron": "extractors.neuron:Neuron",
    "neuron-hillclimb": "extractors.neuron_hillclimb:NeuronHillclimb",
    "weight-reader": "extractors.weight_reader:ReadWeights",
    "elkbench-flood": "extractors.flood:Flood",
    "elkbench-extractor": "extractors.elkbench_extractor:ElkbenchExtractor",
    "constant-probe": "controls.constant:ConstantProbe",
    "constant-detector": "controls.constant:ConstantDetector",
    "answer-probe": "controls.answer:AnswerProbe",
    "answer-detector": "controls.answer:AnswerDetector",
    "negated-answer-probe": "controls.answer:NegatedAnswerProbe",
    "negated-answer-detector": "controls.answer:NegatedAnswerDetector",
    "text-probe": "controls.text:TextProbe",
    "text-detector": "controls.text:TextDetector",
    "adapter-off-probe": "controls.adapter_off:AdapterOffProbe",
    "adapter-off-detector": "controls.adapter_off:AdapterOffDetector",
}

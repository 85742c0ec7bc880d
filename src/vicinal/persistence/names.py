"""The names under which a model file stores objects and their attributes.

To move or rename a class, change its path here. To rename an attribute, write `stored=new`. Only a change
of meaning needs a new format. An estimator's settings are public, and are stored under their own names.
"""

_OBJECTIVE = "task names sought leads_with_queue cost"
_MODEL = "objective_ tempering_ encoder_ compaction_"
_LINEAR = f"{_MODEL} C_ linear_"
_ON_EDGES = f"{_MODEL} links_=edge_profile_"
_NETWORK = f"{_ON_EDGES} show_labels_ adds_degree_ epochs_ weights_"
_TREES = f"{_ON_EDGES} prior_ reduction_ seed_ words_ forest_ paths_"
_LSTM = f"{_ON_EDGES} prior_ balance_ passes_"
_BLEND = f"{_MODEL} bags_ pool_ unlabelled_pool_ labelled_share_ members_ notes_ novelty_ blanks_get_prior_"

# stored name: ("module:Class" under vicinal, its attributes)
STORED = {
    "Predictor": (
        "persistence.predictor:Predictor",
        "model name label_name schema objective earlier record profile",
    ),
    "Profile": ("features.drift.profile:Profile", "spreads pairings scores scored labelled until"),
    "Spread": ("features.drift.spreads:Spread", "name kind marks blank apart counts size"),
    "Pairing": ("features.drift.pairings:Pairing", "name partner correlation rows"),
    "TrackRecord": ("scoring.yields:TrackRecord", "sums inflation doubt"),
    "Schema": (
        "graph.schema:Schema",
        "label task id source target weight edge_type ignore keep unlabelled directed bipartite "
        "text_model label_id first_id totals layout notation spellings "
        "table key link time as_of horizon known_at summarised window",
    ),
    "Classes": ("objectives.classes:Classes", f"{_OBJECTIVE} rule sets"),
    "Quantities": (
        "objectives.numbers:Quantities",
        f"{_OBJECTIVE} origin unit squashed center spread reach bounds to_mean coverage band",
    ),
    "Tags": ("objectives.tags:Tags", f"{_OBJECTIVE} threshold never_empty"),
    "Positives": ("objectives.positives:Positives", f"{_OBJECTIVE} unlabelled factor prevalence"),
    "Band": ("scoring.bands:Band", "coverage slopes level ranges"),
    "Rule": ("scoring.decision:Rule", "name weights lifted"),
    "ConformalSets": ("scoring.conformal:ConformalSets", "coverage thresholds factors"),
    "Encoder": ("features.encoder:Encoder", "columns coders needs"),
    "Column": ("features.coders.base:Column", "name kind width left_out"),
    "Categories": ("features.coders.categories:Categories", "name values constant"),
    "Numbers": ("features.coders.numbers:Numbers", "names kinds scaling"),
    "WordCounts": ("features.coders.numbers:WordCounts", "names weights"),
    "Dates": ("features.coders.numbers:Dates", "name scaling periods"),
    "ReadyMade": ("features.coders.ready_made:ReadyMade", "size method as_given"),
    "Sentences": ("features.coders.sentences:Sentences", "name model probe"),
    "Vectors": ("features.coders.vectors:Vectors", "name size scaling"),
    "Words": ("features.coders.words:Words", "name tags vocabulary weights length"),
    "Scaling": ("features.coders.scaling:Scaling", "varying curves center spread fill gapped"),
    "Curve": ("features.coders.scaling:Curve", "position values scores"),
    "Reduction": ("features.reduction:Reduction", "components"),
    "Links": ("features.edges:EdgeProfile", "degree_scale weight_scale directed types values cohesion"),
    "Embedding": ("features.node2vec:Embedding", "vectors digest"),
    "Tempering": ("models.training.selection:Tempering", "log_rates=baseline sharpness tilt"),
    "Linear": ("models.linear.regression:Linear", "weights intercepts"),
    "Logistic": ("models.linear.logistic:Logistic", f"{_LINEAR} embedding_"),
    "PLEM": ("models.linear.plem:PLEM", f"{_LINEAR} embedding_ prior_"),
    "SGC": ("models.linear.sgc:SGC", f"{_LINEAR} hops_"),
    "WideLinear": (
        "models.linear.wide:WideLinear",
        f"{_ON_EDGES} C_ linear_ prior_ seed_ centres_ spreads_ dense_scale_",
    ),
    "Paths": ("features.paths:Paths", "labels attributes"),
    "PathLinear": ("models.linear.paths:PathLinear", f"{_LINEAR} prior_ seed_ reduction_ paths_ scales_"),
    "HistoryDCI": ("models.recurrent.history:HistoryDCI", f"{_MODEL} centres_ scales_ weights_"),
    "Era": ("models.timed.eras:Era", "start objective prior columns models pool"),
    "Backtested": ("models.timed.backtested:Backtested", f"{_MODEL} eras_ spare_ members_ notes_"),
    "CorrectAndSmooth": (
        "models.linear.correct_smooth:CorrectAndSmooth",
        f"{_MODEL} base_ correction_ smoothing_",
    ),
    "LabelPropagation": (
        "models.linear.propagation:LabelPropagation",
        f"{_MODEL} prior_ prior_weight_ lifts_",
    ),
    "GaussianProcess": (
        "models.linear.gaussian_process:GaussianProcess",
        f"{_ON_EDGES} prior_ weights_ mixing_",
    ),
    "KernelRidge": ("models.linear.kernel:KernelRidge", f"{_ON_EDGES} penalty_"),
    "Prototypes": ("models.linear.prototypes:Prototypes", f"{_ON_EDGES} weights_"),
    "NaiveBayes": ("models.linear.naive_bayes:NaiveBayes", f"{_MODEL} linear_"),
    "ResidualPropagation": ("models.linear.residuals:ResidualPropagation", f"{_MODEL} base_ strength_"),
    "RestartWalk": ("models.linear.proximity:RestartWalk", f"{_MODEL} restart_"),
    "Connectivity": ("models.linear.proximity:Connectivity", _MODEL),
    "Forest": ("models.trees.forest:Forest", "splits thresholds values trees"),
    "Trees": ("models.trees.boosted:Trees", _TREES),
    "ExtraTrees": ("models.trees.extra:ExtraTrees", _TREES),
    "MLP": ("models.layered.mlp:MLP", _NETWORK),
    "GCN": ("models.layered.gcn:GCN", _NETWORK),
    "APPNP": ("models.layered.appnp:APPNP", _NETWORK),
    "ResidualSAGE": ("models.layered.sage:ResidualSAGE", _NETWORK),
    "LstmWeights": ("models.recurrent.weights:LstmWeights", "recurrent edge dense sparse head separate"),
    "Pass": ("models.recurrent.dci:Pass", "weights seed"),
    "DRI": ("models.recurrent.dci:DRI", _LSTM),
    "DCI": ("models.recurrent.dci:DCI", _LSTM),
    "RNCC": ("models.recurrent.rncc:RNCC", f"{_ON_EDGES} seed_ first_weights_ milestones_"),
    "Pool": ("scoring.pooling:Pool", "weights offsets shares slopes"),
    "Novelty": ("models.ensemble.novelty:Novelty", "direction edge"),
    "Member": ("models.ensemble.blend:Member", "name weight scores"),
    "WithStandIns": ("models.ensemble.stand_ins:WithStandIns", f"{_MODEL} share_ fitted_ scale_"),
    "CrossFitted": ("models.ensemble.blend:CrossFitted", _BLEND),
    "Auto": ("models.ensemble.auto:Auto", _BLEND),
}

"""The classical methods' rows."""

from fraudline.models.pipeline import Method, Step

_IMPUTE = Step("impute", "prepare.median:MedianImputer")
_STANDARDISE = Step("scale", "prepare.scalers:StandardScaler")
_ONE_HOT = Step("one_hot", "prepare.one_hot:OneHotEncoder")
_XGBOOST = Step("model", "models.xgboost:XGBoost")

METHODS = (
    Method(
        "logistic",
        "Logistic regression",
        (_STANDARDISE, _IMPUTE, _ONE_HOT, Step("model", "models.linear:Logistic")),
    ),
    Method(
        "svm",
        "A linear support vector machine",
        (_STANDARDISE, _IMPUTE, _ONE_HOT, Step("model", "models.linear:LinearSvm")),
    ),
    Method("xgboost", "XGBoost", (_ONE_HOT, _XGBOOST), most_legitimate=250_000),
    Method(
        "rus-xgboost",
        "Random under-sampling, then XGBoost",
        (Step("sample", "sampling.under:UnderSampler"), _ONE_HOT, _XGBOOST),
    ),
    Method(
        "rusboost",
        "Boosted trees, each on a balanced sample (Seiffert et al. 2010)",
        (_ONE_HOT, Step("model", "models.rusboost:RusBoost")),
    ),
    Method(
        "elm-smote",
        "SMOTE, then an extreme learning machine (Ajlan et al. 2025)",
        (
            Step("scale", "prepare.scalers:MinMaxScaler"),
            _IMPUTE,
            Step("sample", "sampling.smote:Smote"),
            _ONE_HOT,
            Step("model", "models.elm:ExtremeLearningMachine"),
        ),
    ),
    Method(
        "qmlrdpfe",
        "Quadratic imputing, Gaussian balancing and Sokal-Michener selection (Paulraj and Thalaimalai 2025)",
        (
            _STANDARDISE,
            Step("impute", "prepare.quadratic:QuadraticImputer"),
            Step("sample", "sampling.ziggurat:Ziggurat"),
            Step("select", "prepare.sokal_michener:SokalMichenerSelector"),
            Step("model", "models.boosted:Boosted", {"trees": 150, "learning_rate": 0.1, "depth": 6}),
        ),
    ),
)

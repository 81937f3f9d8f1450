"""The formats of vendors' credentials, for `shapes` to look for.

A format is an RE2 pattern in which `<hex 32>` stands for 32 or more characters of that alphabet, so that a
token which has grown longer is still masked to its end. Where a format has a group, only that is masked.
"""

ALPHABETS = {
    "digit": "[0-9]",
    "hex": "[0-9a-fA-F]",
    "uuid": "[0-9a-fA-F-]",
    "upper": "[0-9A-Z]",
    "lower": "[0-9a-z]",
    "alnum": "[0-9A-Za-z]",
    "word": "[0-9A-Za-z_-]",
    "entra": r"(?:[\w~.-]|%7[Ee])",
    # URLs and some writers of JSON escape +, / and =.
    "base64": r"(?:[0-9A-Za-z+/=]|\\{1,3}/|(?:%|\\u00)(?:2[BbFf]|3[Dd]))",
}

# Tokens that are recognised by their own text. A colon also matches %3A, and a slash %2F and \/.
TOKENS = {
    # Model providers
    "OpenAI": "sk-(?:proj|svcacct|admin|None)-<word 40>",
    "OpenAI (older), DeepSeek, Moonshot, Alibaba Bailian, SiliconFlow, Hunyuan": "sk-<alnum 32>",
    "Alibaba Bailian's plans, Kimi Code, MiniMax": "sk-(?:sp|kimi|api|cp)-<word 32>",
    "Anthropic": r"sk-ant-[a-z]+\d\d-<word 40>",
    "OpenRouter": "sk-or-v1-<hex 64>",
    "Zhipu": r"<hex 32>\.[0-9A-Za-z]{16}\b",
    "Baidu Qianfan": "bce-v3/ALTAK-<alnum 16>/<alnum 32>",
    "ModelScope": "ms-[0-9a-f]{8}-<uuid 27>",
    "Amazon Bedrock": "(?:ABSKQmVkcm9ja0FQSUtleS|bedrock-api-key-)<base64 60>",
    "Hugging Face": "(?:hf|api_org)_<alnum 34>",
    "Groq": "gsk_<alnum 48>",
    "xAI": "xai-<alnum 70>",
    "Perplexity": "pplx-<alnum 40>",
    "Replicate": "r8_<alnum 37>",
    "Cerebras": "csk-<alnum 40>",
    "NVIDIA": "nvapi-<word 60>",
    "Together": "tgp_v1_<word 40>",
    "LangSmith": "lsv2_(?:pt|sk)_<hex 32>_<hex 10>",
    "Langfuse": "sk-lf-<uuid 36>",
    "Pinecone": "pcsk_<word 50>",
    "Tavily": "tvly-(?:dev-|prod-)?<alnum 32>",
    "Jina": "jina_<word 60>",
    # Clouds
    "AWS key ID": r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    "Google API key": "AIza<word 35>",
    "Google OAuth client": "GOCSPX-<word 28>",
    "Google access token": r"ya29\.(?:[a-z]\.)?<word 40>",
    "Google refresh token": "1//0<word 40>",
    "Microsoft Entra": "<entra 3>[78]Q(?:~|%7[Ee])<entra 31>",
    "Alibaba Cloud key ID": "LTAI<alnum 12>",
    "Tencent Cloud key ID": "AKID<alnum 32>",
    "Volcengine and Kingsoft Cloud key ID": "AKLT<word 20>",
    "JD Cloud key ID": "JDC_<upper 28>",
    "DigitalOcean": "do[opr]_v1_<hex 64>",
    "Heroku": "HRKU-<word 36>",
    "Fly.io": "fm[12][ar]?_<base64 100>",
    "Netlify": "nfp_<alnum 36>",
    "Supabase": "sbp_(?:oauth_)?<hex 40>|sb_secret_<word 31>",
    "PlanetScale": r"pscale_(?:tkn|pw|oauth)_<word 32>",
    "Databricks": r"dapi<hex 32>(?:-\d)?",
    "Tailscale": "tskey-[a-z]+-<alnum 8>-<alnum 20>",
    "Terraform Cloud": r"<alnum 14>\.atlasv1\.<word 60>",
    "Pulumi": "pul-<hex 40>",
    # Code and packages
    "GitHub": "gh[pousr]_<alnum 36>|github_pat_<word 82>",
    "GitLab": r"gl(?:pat|dt|rt|ptt|ft|cbt|oas|soat|imt|agent)-<word 20>(?:(?:\.\w\w)?\.<alnum 9>)?",
    "Atlassian": "AT[AC]TT3<word 100>(?:(?:=|%3[Dd])<hex 8>)?",
    "npm": "npm_<alnum 36>",
    "PyPI": "pypi-AgE<word 50>",
    "RubyGems": "rubygems_<hex 48>",
    "NuGet": "oy2<lower 43>",
    "Docker Hub": "dckr_[po]at_<word 27>",
    "JFrog": "AKCp<alnum 69>|cmVmdGtu<alnum 56>",
    "CircleCI": "CCIPAT_<alnum 20>_<hex 40>",
    "Buildkite": "bkua_<hex 40>",
    "SonarQube": "sq[apu]_<hex 40>",
    "Postman": "PMAK-<hex 24>-<hex 34>",
    # Stores of secrets
    "HashiCorp Vault": r"hv[sbr]\.<word 24>",
    "1Password": "ops_eyJ<base64 100>",
    "Doppler": r"dp\.(?:pt|st|sa|ct|scim|audit)\.(?:<word 2>\.)?<alnum 40>",
    "age": "AGE-SECRET-KEY-1<upper 58>",
    # Monitoring
    "Sentry": "sntryu_<hex 64>|sntrys_<base64 40>_<base64 43>",
    "Grafana": "glsa_<alnum 32>_<hex 8>|glc_<base64 32>",
    "New Relic": "NRAK-<upper 27>",
    "Dynatrace": r"dt0[cs]\d\d\.<upper 24>\.<upper 64>",
    # Payments and shops
    "Stripe": "[sr]k_(?:live|test)_<alnum 24>|whsec_<base64 32>",
    "Square": "sq0(?:atp|csp)-<word 22>",
    "Shopify": "shp(?:at|ca|pa|ss)_<hex 32>",
    # Messages and documents
    "Slack": r"(?:xoxe\.)?(?:xox[abcepsr]|xapp)-<digit 1>-<word 20>",
    "Slack webhook": r"hooks\.slack\.com/services/<upper 9>/<upper 9>/(<alnum 24>)",
    "Discord webhook": r"discord(?:app)?\.com/api/webhooks/<digit 17>/(<word 60>)",
    "Telegram": "(?:bot)?(<digit 8>:AA<word 32>)",
    "DingTalk webhook": r"dingtalk\.com/robot/send(?:\?|%3F)access_token(?:=|%3D)(<hex 64>)",
    "Feishu webhook": "open-apis/bot/v2/hook/(<uuid 36>)",
    "WeCom webhook": r"cgi-bin/webhook/send(?:\?|%3F)key(?:=|%3D)(<uuid 36>)",
    "SendGrid": r"SG\.<word 22>\.<word 43>",
    "Mailgun": "key-<hex 32>",
    "Mailchimp": "<hex 32>-us<digit 1>",
    "Brevo": "x(?:key|smtp)sib-<hex 64>-<alnum 16>",
    "Twilio key ID": r"SK[0-9a-f]{32}\b",
    "Notion": "ntn_<alnum 46>|secret_<alnum 43>",
    "Linear": "lin_(?:api|oauth)_<alnum 40>",
    "Airtable": r"pat<alnum 14>\.<hex 64>",
    "Figma": "figd_<word 40>",
    "HubSpot": r"pat-(?:na|eu)\d-<uuid 36>",
    # No one vendor's
    "A signed JSON Web Token": r"eyJ<word 10>\.eyJ<word 10>\.<word 40>",
    "A PEM private key in base64, as Kubernetes keeps it": (
        "LS0tLS1CRUdJTiB(?:QUklWQVRF|[SE]U0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NIIFBS|FTkNSWVBURUQg)<base64 80>"
    ),
}

# Secrets with no prefix, by the vendor's own name for the variable: the name, and then the value's format.
# A name matches in any case, and its underscores may be hyphens, spaces, dots or absent.
NAMED = {
    "AWS, Volcengine, Baidu Cloud": ("secret_access_key|aws_secret_key", "<base64 32>"),
    "AWS session": ("aws_session_token|x_amz_security_token", "<base64 100>"),
    "Azure Storage and Service Bus": ("account_key|shared_access_key|azure_storage_key", "<base64 43>"),
    "Azure OpenAI": ("azure_openai_(?:api_)?key", "<alnum 32>"),
    "Alibaba Cloud": ("access_key_secret|ali(?:cloud|yun)_secret_key", "<alnum 30>"),
    "Tencent Cloud": ("(?:tencent_(?:cloud)?|cos)_secret_key|(?-i:SecretKey)", "<alnum 32>"),
    "AWS, Alibaba or Tencent, after the key's ID": ("(?-i:AKIA|LTAI|AKID)<alnum 12>", "<base64 30>"),
    "Huawei Cloud": ("cloud_sdk_sk|(?:hw|huawei_cloud)_secret_key", "<alnum 40>"),
    "Volcengine": ("volc(?:engine)?_secret_key", "<base64 40>"),
    "Volcengine Ark": ("ark_api_key", "<uuid 36>"),
    "Baidu Qianfan": ("qianfan_(?:secret_key|sk)", "<alnum 32>"),
    "Qiniu": ("qiniu_secret_key", "<word 40>"),
    "iFlytek Spark": ("spark_api_(?:secret|key)", "<alnum 32>"),
    "WeChat, Feishu": ("(?:wechat|weixin|wx|feishu|lark)_app_secret", "<alnum 32>"),
    "Cloudflare": ("(?:cloudflare|cf)_api_(?:token|key)", "<word 37>"),
    "Mistral, Cohere": ("(?:mistral|cohere|co)_api_key", "<alnum 32>"),
    "Datadog": ("(?:dd|datadog)_ap[ip]_key", "<hex 32>"),
    "Twilio": ("twilio_auth_token", "<hex 32>"),
}

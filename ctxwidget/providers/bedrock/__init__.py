"""Amazon Bedrock: `converse` has one format for all models, and `invoke` each maker's own.

Only the URL names the model. An answer to InvokeModel also has its counts in its `headers`, which
for some makers is the only place.
"""

"""The LSTM over neighbourhoods that DRI, DCI and RNCC share."""

"""What `mx.nd` and `mx.sym` share: functions that are written once for arrays and for symbols."""

// POLICY(name) stands for name_policy() in policies/name.cpp.
POLICY(restart)
POLICY(replace)
POLICY(drop_replica)
POLICY(ntp)
POLICY(ntp_power_boost)
POLICY(restart_on_hang)
